"""Where runs may go, and which of the waiting ones fit now."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from smartpong.config import sources
from smartpong.config.run import RunConfig, Table
from smartpong.core.caller import Variables
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.service import gpus, torch_build
from smartpong.service.gpus import Gpu
from smartpong.service.workers import Allocation, Listener, LocalWorker, Worker
from smartpong.store import datasets
from smartpong.store.runs import Run

WHOLE_GPU, SMALL_SIXTEENTHS, PACED_SIXTEENTHS = 16, 4, 1  # a paced run leaves its GPU idle most of the time
SMALL_BYTES = 1e9
CONTEXT_BYTES = 10**9  # what CUDA and torch take before the first tensor


class Room(NamedTuple):
    gpu_time: int
    memory: int


def with_dataset(config: RunConfig, folder: Path) -> RunConfig:
    """Checks the run's dataset, and pins down which file it is."""
    if not config.dataset:
        return config
    path = folder / Path(config.dataset).expanduser()
    return config.model_copy(update={"dataset": str(path), "dataset_id": datasets.fingerprint(path, config.game)})


def _allowed(entries: str | None) -> set[str] | None:
    """The UUIDs of the GPUs that --gpus names."""
    if entries is None:
        return None
    allowed: set[str] = set()
    for entry in filter(None, map(str.strip, entries.split(","))):
        if not (found := gpus.named(entry)):
            there = ", ".join(str(gpu.number) for gpu in sorted(gpus.visible(None))) or "none"
            raise SmartPongError(f"--gpus {entries} names a GPU that is not there. This machine has {there}.")
        for gpu in found:
            if problem := torch_build.problem(gpu):
                raise SmartPongError(f"--gpus {entries}: {problem}")
            allowed.add(gpu.uuid)
    return allowed


class Placement:
    def __init__(self, allowed_gpus: str | None = None, max_runs: int | None = None) -> None:
        self.allowed = _allowed(allowed_gpus)
        self.max_runs = max_runs
        self.cores = len(os.sched_getaffinity(0))

    def offered(self, callers_gpus: str | None) -> list[Gpu]:
        """Those that both the caller and the daemon allow, in the order that `cuda:N` counts them."""
        return [gpu for gpu in gpus.visible(callers_gpus) if self.allowed is None or gpu.uuid in self.allowed]

    def problem(self, gpu: Gpu) -> str:
        """Why no run can use this GPU. Empty if they can."""
        return torch_build.problem(gpu)

    def usable(self, callers_gpus: str | None) -> list[Gpu]:
        return [gpu for gpu in self.offered(callers_gpus) if not self.problem(gpu)]

    def _wanted(self, config: RunConfig, callers_gpus: str | None) -> list[Gpu]:
        if not config.wants_gpu:
            return []
        offered = self.offered(callers_gpus)
        index = config.device.partition(":")[2]
        return offered[int(index) : int(index) + 1] if index else offered

    def choices(self, config: RunConfig, callers_gpus: str | None) -> list[Gpu]:
        """The GPUs that a run may take. None means the CPU."""
        return [gpu for gpu in self._wanted(config, callers_gpus) if not self.problem(gpu)]

    def warning(self, callers_gpus: str | None) -> str:
        """What to tell a user whose runs train on the CPU although there is a GPU. Otherwise empty."""
        offered = self.offered(callers_gpus)
        if offered and not self.usable(callers_gpus):
            return f"Runs train on the CPU, since {self.problem(offered[0])}"
        return ""

    def check(self, config: RunConfig, callers_gpus: str | None) -> None:
        choices = self.choices(config, callers_gpus)
        if config.device.startswith("cuda") and not choices:
            if wanted := self._wanted(config, callers_gpus):
                raise SmartPongError(f"device={config.device} is refused, since {self.problem(wanted[0])}")
            if count := len(self.offered(callers_gpus)):
                raise SmartPongError(f"device={config.device} is not there: the last GPU is cuda:{count - 1}.")
            raise SmartPongError(
                f"device={config.device} needs a GPU, and none is visible. Use device=cpu or device=auto."
            )
        self.check_room(config, choices)

    def check_room(self, config: RunConfig, choices: list[Gpu]) -> None:
        """Refuses a run that would never be admitted."""
        room = max((gpu.memory - CONTEXT_BYTES for gpu in choices), default=psutil.virtual_memory().total)
        if (needed := config.agent.memory_bytes(config.game)) > room:
            raise SmartPongError(
                f"{config.name} needs about {needed / 1e9:.1f} GB, and the {'GPU' if choices else 'machine'} has "
                f"{room / 1e9:.1f} GB. Lower game.envs, agent.rollout or agent.memory."
            )

    def cores_for(self, config: RunConfig, on_gpu: bool) -> int:
        """As many as it asks for, or all that there are."""
        return min(config.cores, self.cores)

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

    def refresh(self) -> None:
        """Looks again at what there is."""

    def free_memory(self, gpu: Gpu) -> int | None:
        return gpus.free_memory(gpu)

    def gpu_time(self, config: RunConfig, paced: bool) -> int:
        """How many sixteenths of a GPU a run counts for."""
        small = len(config.game.shape) == 1 and config.agent.memory_bytes(config.game) < SMALL_BYTES
        if paced:
            return PACED_SIXTEENTHS
        return SMALL_SIXTEENTHS if small else WHOLE_GPU

    def spawn(
        self,
        allocation: Allocation,
        on_message: Listener,
        home: Home,
        spares: list[Worker],
        variables: Variables | None,
    ) -> Worker:
        return LocalWorker(allocation, on_message, variables)

    def admit(
        self, waiting: Iterable[tuple[Run, bool]], allocations: Iterable[Allocation]
    ) -> Iterator[tuple[Run, Allocation]]:
        """Allocations for the waiting (run, whether it is paced), in order. Others pass one that waits for a GPU."""
        taken = list(allocations)
        free = functools.cache(self.free_memory)

        def room(gpu: Gpu) -> Room:
            """Other people's programs count against the memory."""
            mine = [allocation for allocation in taken if allocation.gpu and allocation.gpu.uuid == gpu.uuid]
            memory = free(gpu)
            if memory is None:
                memory = gpu.memory - sum(allocation.memory for allocation in mine)
            else:
                memory -= sum(allocation.memory for allocation in mine if not allocation.allocated)
            return Room(WHOLE_GPU - sum(allocation.gpu_time for allocation in mine), memory)

        for run, paced in waiting:
            config = run.settings
            choices = self.choices(config, run.gpus)
            cores = self.cores_for(config, on_gpu=bool(choices))
            if self.max_runs is None:
                full = bool(taken) and sum(allocation.threads for allocation in taken) + cores > self.cores
            else:
                full = len(taken) >= self.max_runs
            if full:
                return
            gpu_time = self.gpu_time(config, paced)
            memory = config.agent.memory_bytes(config.game) + CONTEXT_BYTES
            fitting = [gpu for gpu in choices if room(gpu).gpu_time >= gpu_time and room(gpu).memory >= memory]
            if fitting or not choices:
                taken.append(Allocation(cores, max(fitting, key=room, default=None), gpu_time, memory))
                yield run, taken[-1]
