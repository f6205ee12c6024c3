"""The requests that steer runs. Every check comes before the first change, so a refused request changes nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from smartpong.config.edits import changed, fixed_keys, named_game
from smartpong.core.errors import SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol import answers, requests
from smartpong.protocol.worker_messages import Hold, Release
from smartpong.service.supervisor import Supervisor
from smartpong.service.sweeper import Sweeper
from smartpong.service.workers import Worker
from smartpong.store import naming, run_code, sweeps
from smartpong.store.runs import Run, as_edits, delete_run, edit_events, standing_edits


def _checked(run: Run, values: dict[str, Any], also: tuple[str, ...] = ()) -> dict[str, Any]:
    checked = changed(run.settings, values)[1]
    for key in fixed_keys(run.settings, checked):
        if key not in also:
            command = "resume" if key == "steps" else "fork"
            raise SmartPongError(f"{key} is not live. Use `smartpong {command} {run.run_id} {key}=VALUE`.")
    return checked


def _finished(run: Run, values: dict[str, Any]) -> SmartPongError:
    words = " ".join(f"{key}={value}" for key, value in values.items())
    return SmartPongError(f"Run {run.run_id} is finished. Branch from it with `smartpong fork {run.run_id} {words}`.")


class Controls:
    def __init__(self, supervisor: Supervisor, sweepers: dict[str, Sweeper]) -> None:
        self.supervisor = supervisor
        self.registry = supervisor.registry
        self.sweepers = sweepers
        self.locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def _sweepers_named(self, words: list[str]) -> list[Sweeper]:
        return [sweeper for sweeper in self.sweepers.values() if sweeper.group in words or sweeper.sweep.name in words]

    def _select(self, words: list[str]) -> list[Run]:
        """A sweep can be named by its id before it has a run."""
        runs = self.registry.select(word for word in words if word not in self.sweepers)
        trials = [run for run in self.registry.runs.values() if run.group in words and run.group in self.sweepers]
        return list({run.run_id: run for run in (*runs, *trials)}.values())

    @contextlib.asynccontextmanager
    async def _locked(self, runs: list[Run]) -> AsyncIterator[None]:
        """No other request changes the runs meanwhile."""
        async with contextlib.AsyncExitStack() as stack:
            for run_id in sorted(run.run_id for run in runs):
                await stack.enter_async_context(self.locks.setdefault(run_id, asyncio.Lock()))
            for run in runs:
                if run.run_id not in self.registry.runs:
                    raise SmartPongError(f"Run {run.run_id} was removed.")
            yield

    def _earliest(self, run: Run, step: int) -> int:
        """After a crash a run goes over steps again, and must meet its edits in the order that they were made."""
        return max([step, *(edit.made_at for edit in standing_edits(self.registry.events(run)))])

    def _release(self, worker: Worker) -> None:
        assignment = self.supervisor.assignment_of(worker)
        worker.send(Release(as_edits(self.registry.events(assignment.run)) if assignment else None))

    @contextlib.asynccontextmanager
    async def _held(self, run: Run) -> AsyncIterator[int]:
        """The first step that the run has not begun. Its worker waits until the block ends."""
        while assignment := self.supervisor.assignments.get(run.run_id):
            try:
                answer = await assignment.worker.ask(Hold())
                if answer and self.supervisor.assignments.get(run.run_id) is assignment:
                    yield answer.step
                    return
            finally:
                self._release(assignment.worker)
        yield run.step

    async def set(self, request: requests.SetValues) -> answers.Edited:
        run = self.registry.find(request.run)
        async with self._locked([run]):
            if run.status == Status.FINISHED:
                raise _finished(run, request.values)
            checked = _checked(run, request.values)
            async with self._held(run) as step:
                now = self._earliest(run, step)
                if now >= run.steps:
                    raise _finished(run, request.values)
                at = now if request.at is None else request.at
                if not now <= at < run.steps:
                    raise SmartPongError(f"--at must be from the run's step, {now:,}, to its end at {run.steps:,}.")
                start = at + (now - at) % run.settings.batch  # the first iteration that begins there or later
                if start >= run.steps:
                    last = start - run.settings.batch
                    raise SmartPongError(f"The run's last iteration begins at step {last:,}, so --at can be no later.")
                self.registry.record(run, *edit_events(start, now, checked))
        return answers.Edited(run=run.run_id, step=start, values=checked)

    async def _halt(self, words: list[str], status: Status, event: str) -> answers.Halted:
        runs = self._select(words)
        async with self._locked(runs):
            for sweeper in self._sweepers_named(words):
                sweeper.hold(True)
            affected = [run for run in runs if run.status in (*ACTIVE, Status.PAUSED) and run.status != status]
            # The waiting ones first, so that none of them starts on the cores that the others leave.
            for run in affected:
                if run.status != Status.RUNNING:
                    self.registry.update(run, status=status)
            await self.supervisor.halt(affected, status)
            for run in affected:
                if run.status == status:
                    self.registry.note(run, event)
            return answers.Halted(runs=[self.registry.row(run) for run in runs])

    async def pause(self, request: requests.Pause) -> answers.Halted:
        return await self._halt(request.runs, Status.PAUSED, "pause")

    async def stop(self, request: requests.Stop) -> answers.Halted:
        return await self._halt(request.runs, Status.STOPPED, "stop")

    def _check_removal(self, word: str) -> None:
        """Deleting cannot be undone, so a name must mean one run or one sweep."""
        runs = self._select([word])
        is_one_group = len({run.group for run in runs}) == 1 and word in (runs[0].group, runs[0].sweep)
        if len(runs) > 1 and not is_one_group:
            raise naming.too_many(word, runs)

    async def remove(self, request: requests.Remove) -> answers.Removed:
        on_disk = {folder.name for folder in self.registry.home.path.glob("runs/*")}
        unreadable = [word for word in request.runs if word in on_disk and word not in self.registry.runs]
        words = [word for word in request.runs if word not in unreadable]
        for word in words:
            self._check_removal(word)
        runs = self._select(words)
        async with self._locked(runs):
            for sweeper in self._sweepers_named(words):
                del self.sweepers[sweeper.group]
                self.supervisor.feeders.pop(sweeper.group, None)
                self.supervisor.callers.forget(sweeper.group)
                sweeps.delete(self.registry.home, sweeper.group)
            for run in runs:  # in memory only, since a full disk must not stand in the way of making room
                if run.status == Status.QUEUED:
                    self.registry.assume(run, status=Status.STOPPED)
            await self.supervisor.halt(runs, Status.STOPPED)
            for run in runs:
                self.registry.remove(run)
                self.supervisor.callers.forget(run.run_id)
        for run_id in unreadable:
            delete_run(self.registry.home, run_id)
        for group in self.sweepers.keys() & {run.group for run in runs}:
            self.sweepers[str(group)].save_best()
        return answers.Removed(runs=[*(run.run_id for run in runs), *unreadable])

    def _check_resume(self, run: Run, values: dict[str, Any]) -> dict[str, Any]:
        checked = _checked(run, values, also=("steps",))
        if checked and run.status == Status.RUNNING:
            raise SmartPongError(f"Run {run.run_id} is running. Use `smartpong set`, or pause it first.")
        steps = checked.get("steps", run.steps)
        if steps <= run.step and ("steps" in checked or run.status == Status.FINISHED):
            raise SmartPongError(
                f"Run {run.run_id} has trained {run.step:,} steps. "
                f"To train further, give more: `smartpong resume {run.run_id} steps={2 * run.steps}`."
            )
        for edit in standing_edits(self.registry.events(run)):
            if "steps" in checked and edit.step >= steps:
                raise SmartPongError(
                    f"Run {run.run_id} has an edit of {edit.key} at step {edit.step:,}. Give more steps."
                )
        return checked

    def _check_code(self, run: Run, request: requests.Resume) -> str:
        """Refuses a run whose code is not trusted. Returns a warning if that code has changed."""
        game_id = named_game(request.values)
        if game_id not in (None, run.game):
            raise SmartPongError(
                f"Run {run.run_id} plays {run.game}. Use `smartpong fork {run.run_id} game.id={game_id}`."
            )
        events = self.registry.events(run)
        run_code.trust_named_game(run, game_id, Path(request.folder))
        if request.trust:
            run_code.grant_trust(run, events, Path(request.folder))
        folder = run_code.trusted_folder(run, "add --trust")
        return run_code.change_warning(run_code.changed_files(run, events, folder))

    def _left_to_resume(self, words: list[str], trains_further: bool) -> list[Run]:
        """A word for a group or for several runs passes over those that are done, unless they are to train further."""
        ended_trials = {run_id for sweeper in self.sweepers.values() for run_id in sweeper.ended_runs()}
        chosen = {}
        for word in words:
            runs = self._select([word])
            for run in runs:
                is_one_of_many = len(runs) > 1 or word in (run.group, run.sweep)
                is_done = run.status == Status.FINISHED or run.run_id in ended_trials
                if trains_further or not (is_one_of_many and is_done):
                    chosen[run.run_id] = run
        return list(chosen.values())

    async def resume(self, request: requests.Resume) -> answers.Resumed:
        values = {key: value for key, value in request.values.items() if key not in ("game", "game.id")}
        runs = self._left_to_resume(request.runs, trains_further="steps" in values)
        rows = []
        async with self._locked(runs):
            plans = [(run, self._check_resume(run, values), self._check_code(run, request)) for run in runs]
            for sweeper in self._sweepers_named(request.runs):
                if request.trust:
                    sweeper.grant_trust(Path(request.folder))
                sweeper.hold(False)
            for run, checked, warning in plans:
                # A paused run goes on as it was. One that failed may have been mended in its environment.
                if run.settings.references and (run.error or not self.supervisor.callers.has(run)):
                    self.supervisor.callers.remember(run.run_id, request.environment)
                if checked:
                    step = self._earliest(run, run.step)
                    self.registry.record(run, *edit_events(step, step, checked))
                if run.status != Status.RUNNING:
                    self.registry.update(run, status=Status.QUEUED, error=None, steps=checked.get("steps", run.steps))
                    self.registry.note(run, "resume")
                rows.append(answers.ResumedRow(**self.registry.row(run), restarted="steps" in checked, warning=warning))
        for group in self.sweepers.keys() & {run.group for run in runs}:
            self.sweepers[str(group)].save_best()
        return answers.Resumed(runs=rows)
