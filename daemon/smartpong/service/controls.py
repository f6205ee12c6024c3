"""The requests that steer runs. Every check comes before the first change, so a refused request changes nothing."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any
from weakref import WeakValueDictionary

from smartpong.config.edits import changed, fixed_keys, named_game
from smartpong.config.registry import runs_user_code
from smartpong.core.errors import SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.wire import Message
from smartpong.service.supervisor import Supervisor, unnamed
from smartpong.service.sweeper import Sweeper
from smartpong.service.workers import Worker
from smartpong.store import sweeps
from smartpong.store.runs import Run, as_edits, delete_run, edit_events, standing_edits


def _checked(run: Run, values: dict[str, Any], also: tuple[str, ...] = ()) -> dict[str, Any]:
    checked = changed(run.settings, values)[1]
    for key in (key for key in fixed_keys(run.settings, checked) if key not in also):
        command = "resume" if key == "steps" else "fork"
        raise SmartPongError(f"{key} is not live. Use `smartpong {command} {run.run_id} {key}=VALUE`.")
    return checked


def _finished(run: Run, values: dict[str, Any]) -> SmartPongError:
    words = " ".join(f"{key}={value}" for key, value in values.items())
    return SmartPongError(f"Run {run.run_id} is finished. Branch from it with `smartpong fork {run.run_id} {words}`.")


class Controls:
    def __init__(self, supervisor: Supervisor, sweepers: dict[str, Sweeper]) -> None:
        self.supervisor, self.books, self.sweepers = supervisor, supervisor.books, sweepers
        self.locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def _taken(self, names: list[str]) -> AsyncIterator[list[Run]]:
        """The named runs, which no other request changes meanwhile. A group's id stands for all its runs."""
        found: dict[str, Run] = {}
        for name in names:
            members = [] if name in self.books.runs else [run for run in self.books.runs.values() if run.group == name]
            found |= {
                run.run_id: run for run in (members if members or name in self.sweepers else [self.books.find(name)])
            }
        async with contextlib.AsyncExitStack() as stack:
            for run_id in sorted(found):
                await stack.enter_async_context(self.locks.setdefault(run_id, asyncio.Lock()))
            yield [self.books.find(run_id) for run_id in found]

    def _hold_sweeps(self, names: list[str], held: bool) -> None:
        for group in self.sweepers.keys() & names:
            self.sweepers[group].hold(held)

    def _earliest(self, run: Run, step: int) -> int:
        """After a crash a run goes over steps again, and must meet its edits in the order that they were made."""
        return max([step, *(edit.made_at for edit in standing_edits(self.books.events(run)))])

    def _release(self, worker: Worker) -> None:
        runs = [one.run for one in self.supervisor.assignments.values() if one.worker is worker]
        worker.send("release", edits=as_edits(self.books.events(runs[0])) if runs else None)

    @contextlib.asynccontextmanager
    async def _standing_still(self, run: Run) -> AsyncIterator[int]:
        """The first step that the run has not begun. Its worker waits until the block ends."""
        while assignment := self.supervisor.assignments.get(run.run_id):
            try:
                answer = await assignment.worker.ask("hold")
                if answer and self.supervisor.assignments.get(run.run_id) is assignment:
                    yield answer["step"]
                    return
            finally:
                self._release(assignment.worker)
        yield run.step

    async def on_set(self, run: str, values: dict[str, Any], at: int | None) -> Message:
        async with self._taken([self.books.find(run).run_id]) as (found,):
            if found.status == Status.FINISHED:
                raise _finished(found, values)
            checked = _checked(found, values)
            async with self._standing_still(found) as step:
                if (now := self._earliest(found, step)) >= found.steps:
                    raise _finished(found, values)
                if at is not None and not now <= at < found.steps:
                    raise SmartPongError(f"--at must be from the run's step, {now:,}, to its end at {found.steps:,}.")
                start = now if at is None else at + (now - at) % found.settings.batch
                self.books.record(found, *edit_events(start, now, checked))
        return {"run": found.run_id, "step": start, "values": checked}

    async def _halt(self, names: list[str], status: Status, kind: str) -> Message:
        async with self._taken(names) as runs:
            self._hold_sweeps(names, True)
            affected = [run for run in runs if run.status in (*ACTIVE, Status.PAUSED) and run.status != status]
            # The waiting ones first, so that none of them starts in a seat that the others leave.
            for run in affected:
                if run.status != Status.RUNNING:
                    self.books.update(run, status=status)
            await self.supervisor.halt(affected, status)
            for run in affected:
                if run.status == status:
                    self.books.note(run, kind)
            return {"runs": [self.books.summary(run) for run in runs]}

    async def on_pause(self, runs: list[str]) -> Message:
        return await self._halt(runs, Status.PAUSED, "pause")

    async def on_stop(self, runs: list[str]) -> Message:
        return await self._halt(runs, Status.STOPPED, "stop")

    async def on_rm(self, runs: list[str]) -> Message:
        unreadable = {folder.name for folder in self.books.home.path.glob("runs/*")} - self.books.runs.keys()
        async with self._taken([name for name in runs if name not in unreadable]) as found:
            for group in self.sweepers.keys() & runs:
                del self.sweepers[group]
                self.supervisor.feeders.pop(group, None)
                sweeps.delete(self.books.home, group)
            for run in found:  # in memory only, since a full disk must not stand in the way of making room
                if run.status == Status.QUEUED:
                    self.books.assume(run, status=Status.STOPPED)
            await self.supervisor.halt(found, Status.STOPPED)
            for run in found:
                self.books.remove(run)
        for run_id in unreadable.intersection(runs):
            delete_run(self.books.home, run_id)
        return {"runs": [*(run.run_id for run in found), *unreadable.intersection(runs)]}

    def _check_resume(self, run: Run, values: dict[str, Any], named: str | None) -> dict[str, Any]:
        checked, game_id = _checked(run, values, also=("steps",)), run.settings.game.id
        if named not in (None, game_id):
            raise SmartPongError(
                f"Run {run.run_id} plays {game_id}. Use `smartpong fork {run.run_id} game.id={named}`."
            )
        if runs_user_code(game_id) and not named and (game_id, run.folder) not in self.supervisor.named:
            raise unnamed(run, "resume")
        if checked and run.status == Status.RUNNING:
            raise SmartPongError(f"Run {run.run_id} is running. Use `smartpong set`, or pause it first.")
        steps = checked.get("steps", run.steps)
        if steps <= run.step and ("steps" in checked or run.status == Status.FINISHED):
            raise SmartPongError(
                f"Run {run.run_id} has trained {run.step:,} steps. "
                f"To train further, give more: `smartpong resume {run.run_id} steps={2 * run.steps}`."
            )
        for edit in standing_edits(self.books.events(run)) if "steps" in checked else ():
            if edit.step >= steps:
                raise SmartPongError(
                    f"Run {run.run_id} has an edit of {edit.key} at step {edit.step:,}. Give more steps."
                )
        return checked

    async def on_resume(self, runs: list[str], values: dict[str, Any], folder: str) -> Message:
        named, values = named_game(values), {key: values[key] for key in values if key not in ("game", "game.id")}
        trials = (trial for sweeper in self.sweepers.values() for trial in sweeper.trials)
        settled = {run_id for trial in trials if trial.ended or trial.pruned for run_id in trial.runs}

        def is_done(run: Run) -> bool:
            return run.status == Status.FINISHED or run.run_id in settled

        async with self._taken(runs) as found:
            # Resuming a group passes over its runs that are done, unless they are to train further.
            chosen = [run for run in found if run.group not in runs or "steps" in values or not is_done(run)]
            plans = [(run, self._check_resume(run, values, named)) for run in chosen]
            self._hold_sweeps(runs, False)
            for run, checked in plans:
                if checked:
                    step = self._earliest(run, run.step)
                    self.books.record(run, *edit_events(step, step, checked))
                if named:
                    self.supervisor.named.add((named, folder))
                    self.books.assume(run, request=json.dumps(json.loads(run.request) | {"folder": folder}))
                if run.status != Status.RUNNING:
                    self.books.update(run, status=Status.QUEUED, error=None, steps=checked.get("steps", run.steps))
                    self.books.note(run, "resume")
        return {"runs": [self.books.summary(run) | {"restarted": "steps" in checked} for run, checked in plans]}
