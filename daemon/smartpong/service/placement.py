"""Where runs may go, and which of the waiting ones fit now."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from smartpong.config import sources
from smartpong.config.run import RunConfig, Table
from smartpong.core.errors import SmartPongError
from smartpong.service import gpus
from smartpong.service.gpus import Gpu
from smartpong.store.runs import Run

PACED_PER_GPU = 16  # a paced run leaves its GPU idle most of the time


class Seat(NamedTuple):
    """What a running run takes."""

    threads: int
    gpu: Gpu | None
    paced: bool


class Placement:
    def __init__(self, allowed_gpus: str | None = None, max_runs: int | None = None) -> None:
        self.allowed_gpus, self.max_runs = allowed_gpus, max_runs
        entries = [entry for entry in (allowed_gpus or "").split(",") if entry.strip()]
        if len(gpus.visible(allowed_gpus)) < len(entries):
            there = ", ".join(str(gpu.number) for gpu in gpus.visible(None)) or "none that torch can use"
            raise SmartPongError(f"--gpus {allowed_gpus} names a GPU that is not there. This machine has {there}.")
        self.cores = len(os.sched_getaffinity(0))

    def usable(self, callers_gpus: str | None) -> list[Gpu]:
        allowed = gpus.visible(self.allowed_gpus)
        return [gpu for gpu in gpus.visible(callers_gpus) if self.allowed_gpus is None or gpu in allowed]

    def choices(self, config: RunConfig, callers_gpus: str | None) -> list[Gpu]:
        """The GPUs that a run may take. None means the CPU."""
        if config.device == "cpu":
            return []
        usable = self.usable(callers_gpus)
        index = config.device.partition(":")[2]
        return usable[int(index) : int(index) + 1] if index else usable

    def check(self, config: RunConfig, callers_gpus: str | None) -> None:
        choices = self.choices(config, callers_gpus)
        if config.device.startswith("cuda") and not choices:
            if count := len(self.usable(callers_gpus)):
                raise SmartPongError(f"device={config.device} is not there: the last GPU is cuda:{count - 1}.")
            cause = (
                "this torch is built without CUDA"
                if gpus.installed() and not gpus.torch_has_cuda()
                else "none is visible"
            )
            raise SmartPongError(f"device={config.device} needs a GPU, and {cause}. Use device=cpu or device=auto.")
        room = max((gpu.memory for gpu in choices), default=psutil.virtual_memory().total)
        if (needed := config.agent.memory_bytes(config.game)) > room:
            raise SmartPongError(
                f"{config.name} needs at least {needed / 1e9:.1f} GB, and the {'GPU' if choices else 'machine'} has "
                f"{room / 1e9:.1f} GB. Lower game.envs, agent.rollout or agent.memory."
            )

    def prepare(
        self, configs: Iterable[str | Table], overrides: Mapping[str, Any], folder: str, gpus: str | None
    ) -> list[RunConfig]:
        """The checked runs of a request to train."""
        has_gpu = bool(self.usable(gpus))
        plans = [plan for config in configs for plan in sources.read(config, Path(folder))]
        resolved = [one for plan in plans if (one := sources.resolve(plan, overrides, Path(folder), has_gpu=has_gpu))]
        for config in resolved:
            self.check(config, gpus)
        return resolved

    def admit(self, waiting: Iterable[tuple[Run, bool]], seats: Iterable[Seat]) -> Iterator[tuple[Run, Seat]]:
        """Seats for the waiting (run, whether it is paced), in order. One that waits for a GPU lets others pass."""
        taken = list(seats)
        for run, paced in waiting:
            threads = run.settings.cores
            if self.max_runs is None:
                full = bool(taken) and sum(seat.threads for seat in taken) + threads > self.cores
            else:
                full = len(taken) >= self.max_runs
            if full:
                return
            load: Counter[Gpu | None] = Counter()
            for seat in taken:
                load[seat.gpu] += 1 if seat.paced else PACED_PER_GPU
            gpu = min(
                self.choices(run.settings, json.loads(run.request).get("gpus")), key=load.__getitem__, default=None
            )
            if gpu is None or load[gpu] + (1 if paced else PACED_PER_GPU) <= PACED_PER_GPU:
                taken.append(Seat(threads, gpu, paced))
                yield run, taken[-1]
