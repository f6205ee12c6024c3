"""Answers requests: those that read or make runs here, and those that steer them in controls.py."""

import asyncio
import contextlib
import json
import logging
import os
from collections import Counter
from pathlib import Path

from smartpong.config import sweeps
from smartpong.config.games import CORE_KEYS
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.registry import game_variant
from smartpong.config.run import RunConfig
from smartpong.core import caller, trust
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol import answers, requests
from smartpong.protocol.requests import Request
from smartpong.protocol.wire import PROTOCOL
from smartpong.protocol.worker_messages import SendClip
from smartpong.service import annotations, forking
from smartpong.service.controls import Controls
from smartpong.service.loads import Loads
from smartpong.service.registry import new_run, versions
from smartpong.service.routes import ROUTES, Effect
from smartpong.service.supervisor import Supervisor
from smartpong.service.sweeper import Sweeper
from smartpong.store import sweeps as stored_sweeps
from smartpong.store.runs import new_id

MAX_QUEUE = 10_000
CLIP_SECONDS = 1

log = logging.getLogger("smartpong")


class Handlers:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self.registry = supervisor.registry
        self.placement = supervisor.placement
        self.loads = Loads(self.registry)
        self.sweepers: dict[str, Sweeper] = {}
        self.controls: Controls = Controls(supervisor, self.sweepers)
        for group, record in stored_sweeps.load_all(self.registry.home, log.warning).items():
            try:
                self.sweepers[group] = Sweeper(supervisor, group, record)
                self.sweepers[group].start()
            except (SmartPongError, ValueError, KeyError, TypeError) as error:
                log.warning("Sweep %s makes no more trials: %s", group, error)

    async def answer[A](self, request: Request[A]) -> A:
        route = ROUTES[type(request)]
        try:
            if route.serve:
                with caller.acting_for(getattr(request, "environment", None)):
                    return await route.serve(self, request)
            assert route.read
            return route.read(self.registry, request)
        finally:
            if route.effect != Effect.READS:
                self.supervisor.schedule()

    async def hello(self, request: requests.Hello) -> answers.Greeting:
        version = versions()["smartpong_version"]
        if request.protocol != PROTOCOL:
            raise SmartPongError(
                f"The daemon is SmartPong {version} and speaks protocol {PROTOCOL}, not {request.protocol}. "
                "Restart it with `smartpong-daemon stop` and `smartpong-daemon start`; its runs go on."
            )
        return answers.Greeting(protocol=PROTOCOL, version=version, pid=os.getpid())

    async def status(self, request: requests.GetStatus) -> answers.MachineStatus:
        return answers.MachineStatus(
            **await self.loads.now(),
            home=str(self.registry.home.path),
            runs=Counter(run.status for run in self.registry.runs.values()),
            cores=self.placement.cores,
            warning=self.placement.warning(None),
            history=list(self.loads.history) if request.history else [],
        )

    async def replay(self, request: requests.GetReplay) -> answers.RunReplay:
        """With no step, the latest play of a running run's first env."""
        run = self.registry.find(request.run)
        assignment = self.supervisor.assignments.get(run.run_id)
        if request.step is None and assignment:
            with contextlib.suppress(SmartPongError):  # a kept replay will do if the worker is slow
                answer = await assignment.worker.ask(SendClip(), CLIP_SECONDS)
                if answer and answer.frames:
                    return self.registry.replay_of(run, answer.frames, None)
        return self.registry.replay(request.run, request.step)

    async def train(self, request: requests.Train) -> answers.Queued:
        configs = await asyncio.to_thread(
            self.placement.prepare, request.configs, request.overrides, request.folder, request.gpus
        )
        trust.remember({module for config in configs for module in config.user_modules}, request.folder)
        self._check_room(len(configs))
        origin = {"folder": request.folder, "gpus": request.gpus, "once": request.once}
        group = new_id() if len(configs) > 1 else None
        status = Status.PAUSED if request.paused else Status.QUEUED
        run_ids = []
        for config in self._not_yet_queued(configs) if request.once else configs:
            on_gpu = bool(self.placement.choices(config, request.gpus))
            run = new_run(config, origin, on_gpu, group=group, status=status)
            if config.references:
                self.supervisor.callers.remember(run.run_id, request.environment)
            self.registry.note(run, "create")
            self.registry.add(run)
            run_ids.append(run.run_id)
        wants_gpu = any(config.wants_gpu for config in configs)
        warnings = [self.placement.warning(request.gpus) if wants_gpu else "", *map(_unseen_parts, configs)]
        return answers.Queued(runs=run_ids, warning=" ".join(filter(None, dict.fromkeys(warnings))))

    def _not_yet_queued(self, configs: list[RunConfig]) -> list[RunConfig]:
        """Those that no request with `once` has queued. Stored configs are read anew, with today's parameters."""
        queued = Counter[str]()
        for run in self.registry.runs.values():
            if json.loads(run.request).get("once"):
                with contextlib.suppress(SmartPongError):
                    queued[_identity(run.settings)] += 1
        fresh = []
        for config in configs:
            if queued[_identity(config)]:
                queued[_identity(config)] -= 1
            else:
                fresh.append(config)
        return fresh

    async def sweep(self, request: requests.StartSweep) -> answers.SweepState:
        def prepare() -> Sweeper:
            sweep = sweeps.read(request.file, request.overrides, Path(request.folder))
            trust.remember(sweep.user_modules, request.folder)
            record = {"sweep": sweep.model_dump(), "folder": request.folder, "gpus": request.gpus}
            sweeper = Sweeper(self.supervisor, new_id(), record)
            self.supervisor.callers.remember(sweeper.group, request.environment)
            variants = {game_variant(sweeper.config(plan, values).game) for plan, values in sweeper.points}
            if sweep.space.search and len(variants) > 1:
                raise SmartPongError(
                    f"The search varies the game or its difficulty ({' and '.join(sorted(variants)[:2])}), so it would "
                    "only find the easiest. Use a grid, which ranks each apart."
                )
            return sweeper

        sweeper = await asyncio.to_thread(prepare)
        sweeper.save()
        sweeper.start()
        self.sweepers[sweeper.group] = sweeper
        state = sweeper.status()
        state["warning"] = self.placement.warning(request.gpus)
        return state

    async def sweep_status(self, request: requests.GetSweep) -> answers.SweepState:
        if request.group not in self.sweepers:
            raise unknown("sweep", request.group, self.sweepers)
        return self.sweepers[request.group].status()

    async def annotate(self, request: requests.Annotate) -> answers.RunRow:
        run = self.registry.find(request.run)
        if any(request.name in (other.run_id, other.group) for other in self.registry.runs.values() if request.name):
            raise SmartPongError(f"{request.name} is the id of a run or a group, so it cannot be a name.")
        self.registry.update(run, **annotations.changes(run, request))
        return self.registry.row(run)

    def _check_room(self, count: int) -> None:
        if sum(run.status in ACTIVE for run in self.registry.runs.values()) + count > MAX_QUEUE:
            raise SmartPongError(f"The queue holds at most {MAX_QUEUE:,} runs. Wait for some to finish.")

    async def fork(self, request: requests.Fork) -> answers.Forked:
        self._check_room(1)
        parent = self.registry.find(request.run)
        events = list(self.registry.events(parent))
        callers = self.supervisor.callers
        variables = callers.variables(parent.run_id, parent.group, newer=request.environment)
        with caller.acting_for(variables):  # a probe of a user's code takes seconds
            plan = await asyncio.to_thread(forking.plan, parent, events, request)
        forked = forking.fork(self.registry, self.placement, self.registry.find(parent.run_id), plan, request)
        if plan.config.references:
            callers.remember(forked["run"], variables)
        return forked


def _unseen_parts(config: RunConfig) -> str:
    parts = config.game.facts.left_out if isinstance(config.game, GymnasiumConfig) else ()
    return f"The agent does not see {' or '.join(parts)}, which is no fixed set of numbers." if parts else ""


def _identity(config: RunConfig) -> str:
    """A job that is submitted again goes on with its runs, also after their files were edited."""
    return config.model_dump_json(exclude={"code": True, "game": set(CORE_KEYS)})
