"""Answers to questions about runs. The daemon serves them, and with no daemon they are asked here directly."""

import contextlib
import logging
import os
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from smartpong.config.params import run_parameters
from smartpong.config.registry import builtin_game, game_label
from smartpong.config.schedules import dump_schedule
from smartpong.config.text import as_text, brief_text
from smartpong.config.timeline import Timeline
from smartpong.core.errors import DamagedFile
from smartpong.core.home import Home
from smartpong.core.scene import Frame
from smartpong.core.status import Status
from smartpong.protocol.answers import (
    EventRow,
    Listing,
    ParameterRow,
    RunDetails,
    RunHistory,
    RunLog,
    RunReplay,
    RunRow,
)
from smartpong.protocol.requests import GetHistory
from smartpong.protocol.worker_messages import MetricsRow
from smartpong.store import checkpoints, evaluations, naming, parts
from smartpong.store.curves import AXES, Curves, average, thin
from smartpong.store.differences import differences
from smartpong.store.runs import Event, Run, as_edits, load_events, load_runs, standing_edits

CACHED_RUNS = 64
LOG_BYTES = 16_000
SHOWN_EVENTS = 200
EVALUATION = "eval.score"  # the name of the evaluations' curve, among the metrics

log = logging.getLogger("smartpong")


@dataclass
class Activity:
    """What is known of a run only while a worker has it."""

    pid: int | None = None
    phase: str | None = None
    steps_per_s: float | None = None
    pace: float | None = None
    estimate: float | None = None
    tail: list[MetricsRow] = field(default_factory=list)  # metrics that are not committed yet
    phase_began: float = field(default_factory=time.monotonic)

    @property
    def is_playing(self) -> bool:
        return self.phase in ("training", "evaluating")

    def enter(self, phase: str, since: float | None = None) -> None:
        if phase != self.phase:
            self.phase = phase
            self.phase_began = since or time.monotonic()


def tail_of(path: Path, size: int = LOG_BYTES) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""


def _parameter_rows(timeline: Timeline, step: int) -> list[ParameterRow]:
    config = timeline.config
    current = timeline.at(step)
    idle = config.idle_keys()
    rows = []
    for parameter in run_parameters(type(config.game), type(config.agent)):
        segment = None
        if parameter.live:
            begin, end, schedule = timeline.segment(parameter.key, step)
            segment = begin, end, dump_schedule(schedule)
        row = ParameterRow(
            key=parameter.key,
            default=parameter.default,
            range=parameter.range,
            typical=parameter.typical,
            live=parameter.live,
            help=parameter.help,
            limits=parameter.limits,
            typical_limits=parameter.typical_limits,
            value=as_text(timeline.setting(parameter.key, step)),
            brief=brief_text(timeline.setting(parameter.key, step)),
            applies=parameter.key not in idle,
            now=current.get(parameter.key),
            segment=segment,
        )
        rows.append(row)
    return rows


def _event_row(event: Event) -> EventRow:
    return EventRow(
        step=event.step,
        kind=event.kind,
        key=event.key,
        value=event.value,
        made_at=event.made_at,
        time=event.time.isoformat(),
    )


class Archive:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.runs = {run.run_id: run for run in load_runs(home, log.warning)}
        self.activity: dict[str, Activity] = {}
        self.version = 1
        self.changed: dict[str, int] = dict.fromkeys(self.runs, 1)  # also of runs that were removed
        self.damaged_events: dict[str, list[Path]] = {}
        self._events: dict[str, list[Event]] = {}
        self._curves: OrderedDict[str, Curves] = OrderedDict()
        self._names: dict[str, str] = {}  # that the runs had when `_differences` was made
        self._differences: dict[str, str] = {}
        self._emulator_scores = evaluations.EmulatorScores(home)
        self._latest_evaluation = evaluations.latest_id(home)

    def touch(self, run_id: str) -> None:
        self.version += 1
        self.changed[run_id] = self.version

    def forget(self, run_id: str) -> None:
        for known in (self.runs, self._events, self._curves, self._differences):
            known.pop(run_id, None)
        self.touch(run_id)

    def mark_interrupted(self) -> None:
        """For when no daemon has the runs: those stored as running are not, and stand at their last checkpoint."""
        for run in self.runs.values():
            if run.status == Status.RUNNING:
                run.status = Status.INTERRUPTED
                run.step = max(checkpoints.paths(self.home, run.run_id), default=0)

    def find(self, word: str) -> Run:
        return naming.find(self.runs, word)

    def select(self, words: Iterable[str]) -> list[Run]:
        return naming.select(self.runs, words)

    def _lose_events(self, path: Path) -> None:
        log.warning("%s is damaged. Its events are left out.", path)
        self.damaged_events.setdefault(path.parent.name, []).append(path)

    def events(self, run: Run) -> list[Event]:
        if run.run_id not in self._events:
            self._events[run.run_id] = load_events(self.home, run.run_id, self._lose_events)
        return self._events[run.run_id]

    def timeline(self, run: Run) -> Timeline:
        return Timeline(run.settings, as_edits(self.events(run)))

    def _activity(self, run: Run) -> Activity:
        if run.run_id in self.activity:
            return self.activity[run.run_id]
        idle = Activity(steps_per_s=run.step / run.seconds if run.seconds else None)
        if run.status in (Status.QUEUED, Status.PAUSED, Status.INTERRUPTED):
            idle.pace = self.timeline(run).at(run.step)["pace"]
        return idle

    def emulator_score(self, run: Run) -> float | None:
        return self._emulator_scores.score(run)

    def _notice_evaluations(self) -> None:
        """`smartpong eval` writes beside the daemon, and does not tell it."""
        latest = evaluations.latest_id(self.home)
        if latest != self._latest_evaluation:
            self._latest_evaluation = latest
            for run in self.runs.values():
                if self._emulator_scores.refresh(run):
                    self.touch(run.run_id)

    def _notice_names(self) -> None:
        """A run that comes, goes or is renamed changes what tells the others of its name apart."""
        names = {run_id: run.name for run_id, run in self.runs.items()}
        if names == self._names:
            return
        namesakes: dict[str, list[Run]] = {name: [] for _, name in names.items() ^ self._names.items()}
        self._names = names
        for run in self.runs.values():
            if run.name in namesakes:
                namesakes[run.name].append(run)
        for runs in filter(None, namesakes.values()):
            for run, text in zip(runs, differences(runs), strict=True):
                if self._differences.setdefault(run.run_id, text) != text:
                    self._differences[run.run_id] = text
                    self.touch(run.run_id)

    def progress(self, run: Run) -> checkpoints.Progress:
        """At its last checkpoint."""
        for path in reversed(checkpoints.paths(self.home, run.run_id).values()):
            with contextlib.suppress(DamagedFile, FileNotFoundError):
                return checkpoints.progress_of(path)
        return checkpoints.Progress()

    def evaluation_curve(self, run: Run) -> list[tuple[int, float]]:
        """The step and the mean score of each of the run's own evaluations."""
        return self.progress(run).scores

    def _is_edited_trial(self, run: Run) -> bool:
        if not run.sweep:
            return False
        # Most trials have only their last event, and reading thousands of those would slow a listing.
        is_unread = run.run_id not in self._events and run.status == Status.FINISHED
        if is_unread and len(parts.numbered(self.home.folder("events", run.run_id))) <= 1:
            return False
        return any(edit.key != "pace" for edit in standing_edits(self.events(run)))

    def row(self, run: Run) -> RunRow:
        activity = self._activity(run)
        return RunRow(
            run_id=run.run_id,
            name=run.name,
            differs=self._differences.get(run.run_id, ""),
            tags=run.tags,
            note=run.note,
            game=run.game,
            agent=run.agent,
            seed=run.seed,
            status=run.status,
            step=run.step,
            steps=run.steps,
            seconds=run.seconds,
            score=run.score,
            truncated=run.truncated,
            emulator_score=self.emulator_score(run),
            device=run.device,
            group=run.group,
            parent=run.parent,
            fork_step=run.fork_step,
            error=run.error,
            game_label=game_label(run.game),
            two_sided=builtin_game(run.game).two_sided,
            recipe=run.config_hash,
            sweep=run.sweep,
            trial=run.trial,
            variant=run.variant if run.sweep else None,
            edited=self._is_edited_trial(run),
            pid=activity.pid,
            phase=activity.phase,
            phase_seconds=round(time.monotonic() - activity.phase_began, 1) if activity.phase else None,
            steps_per_s=activity.steps_per_s,
            pace=activity.pace,
            estimate=activity.estimate,
        )

    def ls(self, since: int = 0, words: Iterable[str] | None = None) -> Listing:
        """The runs that changed after version `since`, oldest first: of all, or of those that the words name."""
        self._notice_evaluations()
        self._notice_names()
        run_ids = self.changed if words is None else [run.run_id for run in self.select(words)]
        changed = [run_id for run_id in run_ids if self.changed[run_id] > since]
        return Listing(
            version=self.version,
            runs=[self.row(self.runs[run_id]) for run_id in changed if run_id in self.runs],
            removed=[run_id for run_id in changed if since and run_id not in self.runs],
        )

    def show(self, word: str) -> RunDetails:
        self._notice_evaluations()
        self._notice_names()
        run = self.find(word)
        events = self.events(run)
        # An edit counts as made from when it is accepted, though the run may not have reported its step yet.
        step = max([run.step, *(edit.made_at for edit in standing_edits(events))])
        timeline = Timeline(run.settings.model_copy(update={"name": run.name}), as_edits(events))
        return RunDetails(
            **self.row(run),
            config=run.table(),
            parameters=_parameter_rows(timeline, step),
            events=[_event_row(event) for event in events[-SHOWN_EVENTS:]],
            checkpoints=list(checkpoints.paths(self.home, run.run_id)),
        )

    def _fresh_curves(self, run: Run) -> Curves:
        curves = self._curves.pop(run.run_id, None) or Curves(self.home, run.run_id, log.warning)
        self._curves[run.run_id] = curves
        if len(self._curves) > CACHED_RUNS:
            self._curves.popitem(last=False)
        curves.refresh()
        return curves

    def history(self, request: GetHistory) -> RunHistory:
        """Curves as (x, y) lists of at most about 2 * `width` points, and the edits' places on the same axis."""
        run = self.find(request.run)
        curves = self._fresh_curves(run)
        tail = self.activity[run.run_id].tail if run.run_id in self.activity else []
        column = AXES.index(request.axis)
        axes = curves.points("episodes", tail)
        evaluated = self._evaluation_points(run, axes)
        known = sorted([*curves.names(tail), *([EVALUATION] if len(evaluated) else [])])
        series = {}
        means = {}
        for name in request.names or known:
            if name not in known:
                continue
            points = evaluated if name == EVALUATION else curves.points(name, tail)
            if request.span:
                first, last = np.searchsorted(points[:, column], request.span)
                points = points[max(0, first - 1) : last + 1]
            series[name] = thin(points, request.width, column)[:, [column, -1]].T.tolist()
            means[name] = average(points, request.width, column)[:, [column, -1]].T.tolist()
        marks = self._marks(run, axes, column)
        return RunHistory(names=known, series=series, means=means, marks=marks, levels=run.settings.game.levels)

    def _evaluation_points(self, run: Run, axes: np.ndarray) -> np.ndarray:
        """As `Curves.points` has a metric's."""
        curve = self.evaluation_curve(run)
        if not curve or not len(axes):
            return np.empty((0, 4))
        steps, scores = np.array(curve).T
        return np.column_stack([steps, *(np.interp(steps, axes[:, 0], axes[:, axis]) for axis in (1, 2)), scores])

    def _marks(self, run: Run, axes: np.ndarray, column: int) -> list[tuple[float, str]]:
        """The run's edits and its fork. `axes` has a row for each window, with its place on each axis."""
        by_step = [(edit.step, str(edit.key)) for edit in standing_edits(self.events(run))[-SHOWN_EVENTS:]]
        if run.fork_step is not None:
            by_step.append((run.fork_step, "fork"))
        marks = []
        for step, label in by_step:
            if len(axes) and (run.fork_step or 0) <= step <= axes[-1, 0]:
                x = step if AXES[column] == "steps" else float(np.interp(step, axes[:, 0], axes[:, column]))
                marks.append((x, label))
        return marks

    def replay(self, word: str, step: int | None = None) -> RunReplay:
        """The kept game nearest to `step`, or the latest."""
        run = self.find(word)
        kept = self._kept_replays(run)
        for chosen in sorted(kept, key=lambda at: -at if step is None else abs(at - step)):
            try:
                rows = parts.read(kept[chosen], list(Frame._fields))[0].to_pylist()
                return self.replay_of(run, [Frame(**row) for row in rows], chosen)
            except DamagedFile as error:
                log.warning("%s The nearest replay is shown.", error)
        return self.replay_of(run, [], None)

    def _kept_replays(self, run: Run) -> dict[int, Path]:
        """By step. The part at step 0 holds no play."""
        return {step: path for step, path in parts.numbered(self.home.folder("replays", run.run_id)).items() if step}

    def replay_of(self, run: Run, frames: list[Frame], step: int | None) -> RunReplay:
        return RunReplay(
            step=step,
            kept=list(self._kept_replays(run)),
            frames=frames,
            speed=run.settings.game.steps_per_second,
            actions=run.settings.game.action_names,
            outputs=run.settings.agent.outputs,
            game_label=game_label(run.game),
        )

    def log(self, word: str) -> RunLog:
        return RunLog(text=tail_of(self.home.run_log(self.find(word).run_id)))
