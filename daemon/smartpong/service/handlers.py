"""One method for each request. Every check comes before the first change, so a refused request changes nothing."""

import asyncio
import hashlib
import json
import logging
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from smartpong.config import sweeps
from smartpong.config.edits import changed, fixed_keys, named_game
from smartpong.config.registry import runs_user_code
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.scene import Frame
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.wire import PROTOCOL, Message
from smartpong.service import forking, gpus
from smartpong.service.books import new_run, versions
from smartpong.service.supervisor import Supervisor, unnamed
from smartpong.service.sweeper import Sweeper
from smartpong.store import sweeps as stored_sweeps
from smartpong.store.runs import Run, as_edits, edit_events, new_id, standing_edits

MAX_QUEUE = 10_000
STORED_ANSWERS = ("ls", "show", "history", "log")
READS = (*STORED_ANSWERS, "hello", "status", "replay", "sweep_status")

log = logging.getLogger("smartpong")


class Handlers:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor, self.books, self.placement = supervisor, supervisor.books, supervisor.placement
        self.changing = asyncio.Lock()
        self.sweeps: dict[str, Sweeper] = {}
        for group, record in stored_sweeps.load_all(self.books.home, log.warning).items():
            try:
                self.sweeps[group] = Sweeper(supervisor, group, record)
                self.sweeps[group].engage()
            except (SmartPongError, ValueError, KeyError, TypeError) as error:
                log.warning("Sweep %s makes no more trials: %s", group, error)

    async def answer(self, op: str, arguments: dict[str, Any]) -> Message:
        if op in STORED_ANSWERS:
            return getattr(self.books, op)(**arguments)
        if op in READS:
            return await getattr(self, f"on_{op}")(**arguments)
        async with self.changing:
            try:
                return await getattr(self, f"on_{op}")(**arguments)
            finally:
                self.supervisor.schedule()

    async def on_hello(self, protocol: int) -> Message:
        version = versions()["smartpong_version"]
        if protocol != PROTOCOL:
            raise SmartPongError(
                f"The daemon is SmartPong {version} and speaks protocol {PROTOCOL}, not {protocol}. "
                "Restart it with `smartpong-daemon stop` and `smartpong-daemon start`; its runs go on."
            )
        return {"protocol": PROTOCOL, "version": version, "pid": os.getpid()}

    async def on_status(self) -> Message:
        memory, disk = psutil.virtual_memory(), shutil.disk_usage(self.books.home.path)
        return {
            "home": str(self.books.home.path),
            "runs": Counter(run.status for run in self.books.runs.values()),
            "cores": self.placement.cores,
            "cpu_load": psutil.cpu_percent(),
            "memory_used": memory.total - memory.available,
            "memory": memory.total,
            "disk_free": disk.free,
            "disk": disk.total,
            "gpus": gpus.loads(),
        }

    async def on_replay(self, run: str, step: int | None) -> Message:
        """With no step, the latest play of a running run's first env."""
        found = self.books.find(run)
        if step is None and (assignment := self.supervisor.assignments.get(found.run_id)):
            answer = await assignment.worker.ask("clip")
            if answer and answer["frames"]:
                return self.books.playback(found, [Frame(*frame) for frame in answer["frames"]], None)
        return self.books.replay(run, step)

    async def on_train(
        self, configs: list[Any], overrides: dict[str, Any], folder: str, gpus: str | None, paused: bool, once: bool
    ) -> Message:
        resolved = await asyncio.to_thread(self.placement.prepare, configs, overrides, folder, gpus)
        self.supervisor.named |= {(config.game.id, folder) for config in resolved}
        self._check_room(len(resolved))
        known = {json.loads(run.request).get("once") for run in self.books.runs.values()} if once else set()
        group, copies, ids = new_id() if len(resolved) > 1 else None, Counter[str](), []
        for config in resolved:
            digest = hashlib.sha256(config.model_dump_json().encode()).hexdigest()[:16]
            copies[digest] += 1
            request = {"folder": folder, "gpus": gpus, "once": f"{digest}-{copies[digest]}" if once else None}
            if request["once"] not in known - {None}:
                on_gpu, status = bool(self.placement.choices(config, gpus)), Status.PAUSED if paused else Status.QUEUED
                run = new_run(config, request, on_gpu, group=group, status=status)
                self.books.note(run, "create")
                self.books.add(run)
                ids.append(run.run_id)
        return {"runs": ids}

    async def on_sweep(self, file: str, overrides: dict[str, Any], folder: str, gpus: str | None) -> Message:
        def prepare() -> tuple[Sweeper, set[str]]:
            record = {"sweep": sweeps.read(file, overrides, Path(folder)).model_dump(), "folder": folder, "gpus": gpus}
            sweeper = Sweeper(self.supervisor, new_id(), record)
            points = sweeper.points or [(plan, {}) for plan in range(len(sweeper.sweep.plans))]
            return sweeper, {sweeper.config(*point).game.id for point in points}

        sweeper, games = await asyncio.to_thread(prepare)
        sweeper.save()
        sweeper.engage()
        self.sweeps[sweeper.group] = sweeper
        self.supervisor.named |= {(game, folder) for game in games}
        return sweeper.status()

    async def on_sweep_status(self, group: str) -> Message:
        if group not in self.sweeps:
            raise unknown("sweep", group, self.sweeps)
        return self.sweeps[group].status()

    def _hold_sweeps(self, names: list[str], held: bool) -> None:
        for group in self.sweeps.keys() & names:
            self.sweeps[group].hold(held)

    def _check_room(self, count: int) -> None:
        if sum(run.status in ACTIVE for run in self.books.runs.values()) + count > MAX_QUEUE:
            raise SmartPongError(f"The queue holds at most {MAX_QUEUE:,} runs. Wait for some to finish.")

    async def on_fork(self, run: str, overrides: dict[str, Any], step: int | None, folder: str) -> Message:
        self._check_room(1)
        parent = self.books.find(run)
        if runs_user_code(parent.settings.game.id) and not named_game(overrides):
            raise unnamed(parent, "fork")
        child, restarted = forking.fork(self.books, self.placement, parent, overrides, step, folder)
        self.supervisor.named.add((child.game, folder))
        return {"run": child.run_id, "step": child.step, "steps": child.steps, "restarted": restarted}

    def _checked(self, run: Run, values: dict[str, Any], also: tuple[str, ...] = ()) -> dict[str, Any]:
        checked = changed(run.settings, values)[1]
        for key in (key for key in fixed_keys(run.settings, checked) if key not in also):
            command = "resume" if key == "steps" else "fork"
            raise SmartPongError(f"{key} is not live. Use `smartpong {command} {run.run_id} {key}=VALUE`.")
        return checked

    def _refuse_edit(self, run: Run, values: dict[str, Any]) -> SmartPongError:
        words = " ".join(f"{key}={value}" for key, value in values.items())
        return SmartPongError(
            f"Run {run.run_id} is finished. Branch from it with `smartpong fork {run.run_id} {words}`."
        )

    def _earliest(self, run: Run, step: int) -> int:
        """After a crash a run goes over steps again, and must meet its edits in the order that they were made."""
        return max([step, *(edit.made_at for edit in standing_edits(self.books.events(run)))])

    async def on_set(self, run: str, values: dict[str, Any], at: int | None) -> Message:
        found = self.books.find(run)
        if found.status == Status.FINISHED:
            raise self._refuse_edit(found, values)
        checked, held, step = self._checked(found, values), [], None
        try:
            # The worker stands still until the edit is on disk. If it loses the run meanwhile, ask its successor.
            while step is None and (assignment := self.supervisor.assignments.get(found.run_id)):
                held.append(assignment.worker)
                answer = await assignment.worker.ask("hold")
                if answer and self.supervisor.assignments.get(found.run_id) is assignment:
                    step = answer["step"]
                else:
                    self._release(held.pop())
            now = self._earliest(found, found.step if step is None else step)
            if now >= found.steps:
                raise self._refuse_edit(found, values)
            if at is not None and not now <= at < found.steps:
                raise SmartPongError(f"--at must be from the run's step, {now:,}, to its end at {found.steps:,}.")
            start = now if at is None else at + (now - at) % found.settings.batch
            self.books.record(found, *edit_events(start, now, checked))
            return {"run": found.run_id, "step": start, "values": checked}
        finally:
            for worker in held:
                self._release(worker)

    def _release(self, worker: Any) -> None:
        runs = [one.run for one in self.supervisor.assignments.values() if one.worker is worker]
        worker.send("release", edits=as_edits(self.books.events(runs[0])) if runs else None)

    def _find_all(self, names: list[str]) -> list[Run]:
        """A group's id stands for all its runs."""
        found: dict[str, Run] = {}
        for name in names:
            members = [run for run in self.books.runs.values() if run.group == name]
            found |= {
                run.run_id: run for run in (members if members or name in self.sweeps else [self.books.find(name)])
            }
        return list(found.values())

    async def _take_off(self, runs: list[Run], status: Status) -> None:
        """The waiting ones first, so that none of them starts in a seat that the others leave."""
        for run in runs:
            if run.run_id not in self.supervisor.assignments and run.status != Status.FINISHED:
                self.books.update(run, status=status)
        running = [run for run in runs if run.run_id in self.supervisor.assignments]
        for run in running:
            self.supervisor.assignments[run.run_id].wanted = status
        await asyncio.gather(*(self.supervisor.halt(run, status) for run in running))

    async def _halt(self, names: list[str], status: Status, kind: str) -> Message:
        runs = self._find_all(names)
        self._hold_sweeps(names, True)
        affected = [run for run in runs if run.status in (*ACTIVE, Status.PAUSED) and run.status != status]
        await self._take_off(affected, status)
        for run in affected:
            if run.status == status:
                self.books.note(run, kind)
        return {"runs": [self.books.summary(run) for run in runs]}

    async def on_pause(self, runs: list[str]) -> Message:
        return await self._halt(runs, Status.PAUSED, "pause")

    async def on_stop(self, runs: list[str]) -> Message:
        return await self._halt(runs, Status.STOPPED, "stop")

    async def on_rm(self, runs: list[str]) -> Message:
        found = self._find_all(runs)
        for group in self.sweeps.keys() & runs:
            del self.sweeps[group]
            self.supervisor.feeders.pop(group, None)
            stored_sweeps.delete(self.books.home, group)
        for run in found:  # in memory only, since a full disk must not stand in the way of making room
            if run.status == Status.QUEUED:
                self.books.assume(run, status=Status.STOPPED)
        await self._take_off([run for run in found if run.run_id in self.supervisor.assignments], Status.STOPPED)
        for run in found:
            self.books.remove(run)
        return {"runs": [run.run_id for run in found]}

    async def on_resume(self, runs: list[str], values: dict[str, Any], folder: str) -> Message:
        named, values = named_game(values), {key: values[key] for key in values if key not in ("game", "game.id")}
        # Resuming a group passes over its runs that are done, unless they are to train further.
        ended = {
            run
            for sweep in self.sweeps.values()
            for trial in sweep.trials
            if trial.ended or trial.pruned
            for run in trial.runs
        }
        chosen = [
            run
            for run in self._find_all(runs)
            if run.group not in runs or "steps" in values or not (run.status == Status.FINISHED or run.run_id in ended)
        ]
        plans = [(run, self._checked(run, values, also=("steps",))) for run in chosen]
        for run, checked in plans:
            game_id = run.settings.game.id
            if named not in (None, game_id):
                raise SmartPongError(
                    f"Run {run.run_id} plays {game_id}. Use `smartpong fork {run.run_id} game.id={named}`."
                )
            if runs_user_code(game_id) and not named and (game_id, run.folder) not in self.supervisor.named:
                raise unnamed(run, "resume")
            if checked and run.status == Status.RUNNING:
                raise SmartPongError(f"Run {run.run_id} is running. Use `smartpong set`, or pause it first.")
            if checked.get("steps", run.steps) <= run.step and ("steps" in checked or run.status == Status.FINISHED):
                raise SmartPongError(
                    f"Run {run.run_id} has trained {run.step:,} steps. "
                    f"To train further, give more: `smartpong resume {run.run_id} steps={2 * run.steps}`."
                )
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
