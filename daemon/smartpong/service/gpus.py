"""The machine's GPUs, found without loading torch. CUDA says which there are, and NVML how busy they are."""

import functools
import json
import logging
import os
import subprocess
import sys
from typing import Any, NamedTuple

import pynvml

from smartpong.protocol.answers import GpuLoad
from smartpong.service import cuda_driver

PROBE_SECONDS = 60

log = logging.getLogger("smartpong")


class Gpu(NamedTuple):
    """A whole GPU, or a MIG slice of one."""

    number: int  # as in nvidia-smi
    uuid: str  # what a worker gets as CUDA_VISIBLE_DEVICES
    name: str
    memory: int
    capability: tuple[int, int] = (0, 0)
    driver_cuda: int = 0  # the latest major version of CUDA that its driver runs


def _ask_cuda(listed: str | None) -> list[dict[str, Any]]:
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    if listed is not None:
        environment["CUDA_VISIBLE_DEVICES"] = listed
    line = [sys.executable, "-I", "-S", cuda_driver.__file__]
    try:
        done = subprocess.run(line, env=environment, capture_output=True, check=True, timeout=PROBE_SECONDS)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        log.warning("NVIDIA's driver does not answer, so no GPU is used: %s", error.stderr or error)
        return []
    return json.loads(done.stdout)


@functools.cache
def _start_nvml() -> None:
    pynvml.nvmlInit()


def _handle(uuid: str) -> Any:
    _start_nvml()
    return pynvml.nvmlDeviceGetHandleByUUID(uuid)


def _number(uuid: str, cuda_ordinal: int) -> int:
    """A MIG slice has its parent's number."""
    try:
        handle = _handle(uuid)
        if uuid.startswith("MIG-"):
            handle = pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle)
        return pynvml.nvmlDeviceGetIndex(handle)
    except pynvml.NVMLError:
        return cuda_ordinal


@functools.lru_cache(256)
def visible(listed: str | None) -> tuple[Gpu, ...]:
    """The GPUs that a program with this CUDA_VISIBLE_DEVICES has, in its order. None means that it is not set."""
    if listed == "":
        return ()
    entries = (listed or "").split(",")
    if len(entries) > 1 and all(entry.strip().startswith("MIG-") for entry in entries):
        # CUDA may show a process only the first slice of a list, but each worker is a process.
        return tuple(gpu for entry in entries for gpu in visible(entry.strip()))
    found = []
    for ordinal, device in enumerate(_ask_cuda(listed)):
        device["capability"] = tuple(device["capability"])
        found.append(Gpu(number=_number(device["uuid"], ordinal), **device))
    return tuple(found)


def named(entry: str) -> tuple[Gpu, ...]:
    """The GPUs that an entry of --gpus stands for: a number as in nvidia-smi, or a UUID."""
    if entry.isdecimal():
        return tuple(gpu for gpu in visible(None) if gpu.number == int(entry))
    return visible(entry)


def free_memory(gpu: Gpu) -> int | None:
    """None where NVML cannot say, as for a MIG slice in some containers."""
    try:
        return pynvml.nvmlDeviceGetMemoryInfo(_handle(gpu.uuid)).free
    except pynvml.NVMLError:
        return None


def loads() -> list[GpuLoad]:
    """Of the GPUs that NVML can read."""
    readings: list[GpuLoad] = []
    for gpu in sorted(visible(None)):
        try:
            handle = _handle(gpu.uuid)
            load = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
        except pynvml.NVMLError:
            continue
        readings.append({"name": gpu.name, "load": load, "memory_used": memory.used, "memory": memory.total})
    return readings
