"""Where runs may go, and which of the waiting ones fit now."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from smartpong.config import sources
from smartpong.config.run import RunConfig, Table
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.wire import Message
from smartpong.service import gpus
from smartpong.service.gpus import Gpu
from smartpong.service.workers import LocalWorker, Seat, Worker
from smartpong.store import datasets
from smartpong.store.runs import Run

WHOLE_GPU, SMALL_SHARE, PACED_SHARE = 16, 4, 1  # a paced run leaves its GPU idle most of the time
SMALL_BYTES = 1e9
CONTEXT_BYTES = 10**9  # what CUDA and torch take before the first tensor


def with_dataset(config: RunConfig, folder: Path) -> RunConfig:
    """Checks the run's dataset, and pins down which file it is."""
    if not config.dataset:
        return config
    path = folder / Path(config.dataset).expanduser()
    return config.model_copy(update={"dataset": str(path), "dataset_id": datasets.fingerprint(path, config.game)})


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
        room = max((gpu.memory - CONTEXT_BYTES for gpu in choices), default=psutil.virtual_memory().total)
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
        configs_as_written = sources.resolve_all(plans, overrides, Path(folder), has_gpu=has_gpu)
        resolved = [with_dataset(config, Path(folder)) for config in configs_as_written]
        for config in resolved:
            self.check(config, gpus)
        return resolved

    def survey(self) -> None:
        """Looks again at what there is."""

    def free_memory(self, gpu: Gpu) -> int:
        return gpus.free_memory(gpu)

    def share(self, config: RunConfig, paced: bool) -> int:
        """How many sixteenths of a GPU a run counts for."""
        small = len(config.game.shape) == 1 and config.agent.memory_bytes(config.game) < SMALL_BYTES
        return PACED_SHARE if paced else SMALL_SHARE if small else WHOLE_GPU

    def hire(self, seat: Seat, hear: Callable[[Worker, Message], None], home: Home, spares: list[Worker]) -> Worker:
        return LocalWorker(seat, hear)

    def admit(self, waiting: Iterable[tuple[Run, bool]], seats: Iterable[Seat]) -> Iterator[tuple[Run, Seat]]:
        """Seats for the waiting (run, whether it is paced), in order. One that waits for a GPU lets others pass."""
        taken, free = list(seats), functools.cache(self.free_memory)

        def room(gpu: Gpu) -> tuple[int, int]:
            """Time, then memory. Other people's programs count against the memory."""
            mine = [seat for seat in taken if seat.gpu == gpu]
            return WHOLE_GPU - sum(seat.share for seat in mine), free(gpu) - sum(seat.memory for seat in mine)

        for run, paced in waiting:
            config = run.settings
            if self.max_runs is None:
                full = bool(taken) and sum(seat.threads for seat in taken) + config.cores > self.cores
            else:
                full = len(taken) >= self.max_runs
            if full:
                return
            share, memory = self.share(config, paced), config.agent.memory_bytes(config.game) + CONTEXT_BYTES
            choices = self.choices(config, json.loads(run.request).get("gpus"))
            fitting = [gpu for gpu in choices if room(gpu)[0] >= share and room(gpu)[1] >= memory]
            if fitting or not choices:
                taken.append(Seat(config.cores, max(fitting, key=room, default=None), share, memory))
                yield run, taken[-1]
