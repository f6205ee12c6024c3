"""Makes a sweep's trials as cores come free, prunes those that lag, and writes the winner."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smartpong.config import sources
from smartpong.config.run import MAX_NAME, RunConfig
from smartpong.config.sweeps import Sweep
from smartpong.config.tables import written
from smartpong.core import caller, trust
from smartpong.core.errors import SmartPongError, needs_extra
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.answers import SweepState
from smartpong.protocol.ranking import TrialResult, rank_trials
from smartpong.service.placement import with_dataset
from smartpong.service.registry import new_run
from smartpong.service.supervisor import Supervisor
from smartpong.store import run_code, sweeps
from smartpong.store.runs import Run, new_id

if TYPE_CHECKING:
    from smartpong.service.search import Search

log = logging.getLogger("smartpong")


@dataclass
class Trial:
    plan: int
    values: dict[str, Any]
    drawn: dict[str, Any]
    runs: list[str]  # one for each seed
    queued: bool = False
    estimates: list[tuple[int, float]] = field(default_factory=list)  # see `Sweeper._lags`
    pruned: bool = False
    ended: bool = False


class Sweeper:
    def __init__(self, supervisor: Supervisor, group: str, record: dict[str, Any]) -> None:
        self.supervisor = supervisor
        self.registry = supervisor.registry
        self.placement = supervisor.placement
        self.group = group
        self.sweep = Sweep.model_validate(record["sweep"])
        self.user_modules = self.sweep.user_modules
        self.description = group + self.sweep.model_dump_json()
        self.folder: str = record["folder"]
        self.gpus: str | None = record["gpus"]
        self.trials = [Trial(**trial) for trial in record.get("trials", [])]
        self.held: bool = record.get("held", False)
        self.done: bool = record.get("done", False)
        self.winner: str | None = record.get("winner")
        self.best_run_id: str | None = None
        self.points = [] if self.done else list(self.sweep.points())
        self.search: Search | None = None
        if self.sweep.space.search and not self.done:
            with needs_extra("sweeps"):
                from smartpong.service import search
            self.search = search.Search(self.sweep, seed=len(self.trials))
            for number, trial in enumerate(self.trials):
                self.search.ask(trial.drawn)
                for tenth, estimate in trial.estimates:
                    self.search.lags(number, tenth, estimate)
                if trial.ended:
                    self.search.tell(number, self._score(trial), trial.pruned)

    def start(self) -> None:
        if not self.done:
            self.supervisor.feeders[self.group] = self.advance

    def hold(self, held: bool) -> None:
        self.held = held
        self.save()

    def grant_trust(self, callers_folder: Path) -> None:
        """After its runs were trusted, their folder serves the trials that are yet to be made."""
        folder = Path(self.folder) if Path(self.folder).is_dir() else callers_folder
        for trial in self.trials:
            for run in self._runs(trial):
                if run.settings.references:
                    folder = run_code.code_folder(run) or folder
        trust.grant(self.description, folder)

    def _code_folder(self) -> Path | None:
        return trust.code_folder(self.description, self.user_modules, self.folder)

    def ended_runs(self) -> set[str]:
        return {run_id for trial in self.trials if trial.ended or trial.pruned for run_id in trial.runs}

    def save(self) -> None:
        record = {name: getattr(self, name) for name in ("folder", "gpus", "held", "done", "winner")}
        record |= {"sweep": self.sweep.model_dump(mode="json"), "trials": list(map(asdict, self.trials))}
        sweeps.save(self.registry.home, self.group, record)

    def config(self, plan: int, values: dict[str, Any]) -> RunConfig:
        folder = self._code_folder()
        if folder is None:
            raise SmartPongError(f"Its code is not trusted. Run `smartpong resume {self.group} --trust`.")
        has_gpu = bool(self.placement.usable(self.gpus))
        with caller.acting_for(self.supervisor.callers.variables(self.group)):
            config = sources.resolve(self.sweep.plans[plan], self.sweep.overrides | values, folder, has_gpu=has_gpu)
        if config is None:
            raise SmartPongError("A sweep cannot list runs under [cuda].")
        config = with_dataset(config, Path(self.folder))
        self.placement.check(config, self.gpus)
        variant = [config.name] if len(self.sweep.plans) > 1 or not values else []
        name = " ".join([*variant, *(f"{key}={value}" for key, value in values.items())])
        return config.model_copy(update={"name": "".join(filter(str.isprintable, name))[:MAX_NAME]})

    def _runs(self, trial: Trial) -> list[Run]:
        return [self.registry.runs[run_id] for run_id in trial.runs if run_id in self.registry.runs]

    def advance(self) -> None:
        """Each step is stored before it shows, so a restart neither loses a trial nor makes one twice."""
        if not self._code_folder():
            return
        for number, trial in enumerate(self.trials):
            if not trial.ended:
                self._queue(number, trial)
                self._follow(number, trial)
        runs = [run for trial in self.trials for run in self._runs(trial)]
        spent = sum(run.seconds for run in runs) / 60 >= (self.sweep.space.minutes or float("inf"))
        if len(self.trials) < self.sweep.size and not spent:
            # One waiting run is enough to fill the next free cores, and leaves a search the most to learn from.
            if not self.held and not any(run.status == Status.QUEUED for run in runs):
                plan, values, drawn = self.search.ask() if self.search else (*self.points[len(self.trials)], {})
                self.trials.append(Trial(plan, values, drawn, [new_id() for _ in self.sweep.space.seeds]))
                self.save()
                self._queue(len(self.trials) - 1, self.trials[-1])
        elif all(trial.ended for trial in self.trials) and not any(run.status in ACTIVE for run in runs):
            self._conclude()

    def _queue(self, number: int, trial: Trial) -> None:
        if trial.queued:
            return
        try:
            config = self.config(trial.plan, trial.values)
        except SmartPongError as error:  # a search can draw values that do not go together
            log.warning("Sweep %s skips %s: %s", self.group, trial.values, error)
        else:
            folder = str(self._code_folder())
            trust.remember(config.user_modules, folder)
            request = {"folder": folder, "gpus": self.gpus, "sweep": self.sweep.name, "trial": number}
            on_gpu = bool(self.placement.choices(config, self.gpus))
            for run_id, seed in zip(trial.runs, self.sweep.space.seeds, strict=True):
                if run_id not in self.registry.runs:
                    run = new_run(config.model_copy(update={"seed": seed}), request, on_gpu, group=self.group)
                    run.run_id = run_id
                    self.registry.add(run)
        trial.queued = True
        self.save()

    def _follow(self, number: int, trial: Trial) -> None:
        runs = self._runs(trial)
        if self.sweep.space.prune and not trial.pruned and self._lags(number, trial):
            trial.pruned = True
            for run in runs:
                self.registry.note(run, "stop", "Pruned: it lagged behind the sweep's other trials.")
        if trial.pruned:
            for run in runs:
                self.supervisor.dismiss(run)
        if not any(map(self._may_go_on, runs)) and not self.held:
            trial.ended = True
            self.save_best()
            if self.search:
                self.search.tell(number, self._score(trial), trial.pruned)

    def _lags(self, number: int, trial: Trial) -> bool:
        """By the evaluations of its first seed, at tenths of the run."""
        assignment = self.supervisor.assignments.get(trial.runs[0])
        if not self.search or not assignment:
            return False
        for step, score in assignment.committed.scores:
            tenth = 10 * step // assignment.run.steps
            if tenth < 9 and tenth not in dict(trial.estimates):
                trial.estimates.append((tenth, score))
                if self.search.lags(number, tenth, score):
                    return True
        return False

    def _may_go_on(self, run: Run) -> bool:
        """A run that the user or a full disk has paused may. One that diverged is a result."""
        if run.status != Status.PAUSED:
            return run.status in ACTIVE
        kinds = [event.kind for event in self.registry.events(run) if event.kind != "edit"]
        return kinds[-1:] != ["rollback"]

    def _complete_results(self, trials: list[Trial]) -> list[TrialResult]:
        """Of those trials that every seed has finished unedited, best first."""
        rows = [self.registry.row(run) for trial in trials for run in self._runs(trial)]
        return [result for result in rank_trials(rows) if result.counts]

    def _score(self, trial: Trial) -> float | None:
        results = self._complete_results([trial])
        return results[0].score if results and results[0].seeds == len(trial.runs) else None

    def save_best(self) -> None:
        """Writes the best trial so far, so that a sweep that is stopped early has a winner too."""
        results = self._complete_results(self.trials)
        if not results or len({result.variant for result in results}) > 1:  # no score of one difficulty beats another's
            self.registry.home.sweep(self.group, ".toml").unlink(missing_ok=True)
            self.winner = None
            self.best_run_id = None
        else:
            best = self.registry.runs[results[0].runs[0]["run_id"]]
            if best.run_id != self.best_run_id:
                self.winner = str(sweeps.save_winner(self.registry.home, self.group, written(best.settings)))
                self.best_run_id = best.run_id
        self.save()

    def _conclude(self) -> None:
        self.done = True
        self.save_best()
        del self.supervisor.feeders[self.group]
        log.info("Sweep %s (%s) is done. Its winner: %s", self.group, self.sweep.name, self.winner)

    def status(self) -> SweepState:
        is_stalled = self.held or self.group not in self.supervisor.feeders or not self._code_folder()
        return SweepState(
            group=self.group,
            name=self.sweep.name,
            done=self.done,
            winner=self.winner,
            held=is_stalled and not self.done,
            trials=self.sweep.size,
            ended=sum(trial.ended for trial in self.trials),
        )
