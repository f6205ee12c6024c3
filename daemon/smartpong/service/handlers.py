"""Answers requests: those that read or make runs here, and those that steer them in controls.py."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from smartpong.config import sweeps
from smartpong.config.edits import named_game
from smartpong.config.registry import runs_user_code
from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.scene import Frame
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.wire import PROTOCOL, Message
from smartpong.service import forking, gpus
from smartpong.service.books import new_run, versions
from smartpong.service.controls import Controls
from smartpong.service.supervisor import Supervisor, unnamed
from smartpong.service.sweeper import Sweeper
from smartpong.store import sweeps as stored_sweeps
from smartpong.store.runs import new_id

MAX_QUEUE = 10_000
STORED_ANSWERS = ("ls", "show", "history", "log")
CLIP_SECONDS = 1
READS = ("hello", "status", "replay", "sweep_status")

log = logging.getLogger("smartpong")


class Handlers:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor, self.books, self.placement = supervisor, supervisor.books, supervisor.placement
        self.sweeps: dict[str, Sweeper] = {}
        self.controls = Controls(supervisor, self.sweeps)
        for group, record in stored_sweeps.load_all(self.books.home, log.warning).items():
            try:
                self.sweeps[group] = Sweeper(supervisor, group, record)
                self.sweeps[group].engage()
            except (SmartPongError, ValueError, KeyError, TypeError) as error:
                log.warning("Sweep %s makes no more trials: %s", group, error)

    async def answer(self, op: str, arguments: dict[str, Any]) -> Message:
        if op in STORED_ANSWERS:
            return getattr(self.books, op)(**arguments)
        handler = getattr(self, f"on_{op}", None) or getattr(self.controls, f"on_{op}")
        try:
            return await handler(**arguments)
        finally:
            if op not in READS:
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
            "gpus": await asyncio.to_thread(gpus.loads),
            "warning": self.placement.warning(None),
        }

    async def on_replay(self, run: str, step: int | None) -> Message:
        """With no step, the latest play of a running run's first env."""
        found = self.books.find(run)
        if step is None and (assignment := self.supervisor.assignments.get(found.run_id)):
            with contextlib.suppress(SmartPongError):  # a kept replay will do if the worker is slow
                if (answer := await assignment.worker.ask("clip", CLIP_SECONDS)) and answer["frames"]:
                    return self.books.playback(found, [Frame(*frame) for frame in answer["frames"]], None)
        return self.books.replay(run, step)

    async def on_train(
        self, configs: list[Any], overrides: dict[str, Any], folder: str, gpus: str | None, paused: bool, once: bool
    ) -> Message:
        resolved = await asyncio.to_thread(self.placement.prepare, configs, overrides, folder, gpus)
        self.supervisor.named |= {(config.game.id, folder) for config in resolved}
        self._check_room(len(resolved))
        request = {"folder": folder, "gpus": gpus, "once": once}
        group, status, ids = new_id() if len(resolved) > 1 else None, Status.PAUSED if paused else Status.QUEUED, []
        for config in self._not_yet_queued(resolved) if once else resolved:
            run = new_run(config, request, bool(self.placement.choices(config, gpus)), group=group, status=status)
            self.books.note(run, "create")
            self.books.add(run)
            ids.append(run.run_id)
        wants_gpu = any(config.wants_gpu for config in resolved)
        return {"runs": ids, "warning": self.placement.warning(gpus) if wants_gpu else ""}

    def _not_yet_queued(self, configs: list[RunConfig]) -> list[RunConfig]:
        """Those that no request with `once` has queued. Stored configs are read anew, with today's parameters."""
        known, fresh = Counter[str](), []
        for run in self.books.runs.values():
            with contextlib.suppress(SmartPongError):
                known.update([run.settings.model_dump_json()] if json.loads(run.request).get("once") else [])
        for config in configs:
            known[text := config.model_dump_json()] -= 1
            fresh += [config] * (known[text] < 0)
        return fresh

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
        return sweeper.status() | {"warning": self.placement.warning(gpus)}

    async def on_sweep_status(self, group: str) -> Message:
        if group not in self.sweeps:
            raise unknown("sweep", group, self.sweeps)
        return self.sweeps[group].status()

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
