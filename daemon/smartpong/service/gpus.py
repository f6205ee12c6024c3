"""The machine's GPUs, found without loading torch."""

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pynvml


class Gpu(NamedTuple):
    number: int
    uuid: str  # what a worker gets as CUDA_VISIBLE_DEVICES
    name: str
    memory: int


def torch_has_cuda() -> bool:
    spec = find_spec("torch")
    return bool(spec and spec.origin and (Path(spec.origin).parent / "lib" / "libtorch_cuda.so").exists())


@functools.cache
def installed() -> tuple[Gpu, ...]:
    try:
        pynvml.nvmlInit()
        handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
        return tuple(
            Gpu(
                index,
                pynvml.nvmlDeviceGetUUID(handle),
                pynvml.nvmlDeviceGetName(handle),
                pynvml.nvmlDeviceGetMemoryInfo(handle).total,
            )
            for index, handle in enumerate(handles)
        )
    except pynvml.NVMLError:
        return ()


def visible(listed: str | None) -> list[Gpu]:
    """The usable GPUs of a CUDA_VISIBLE_DEVICES value. As in CUDA, the list ends at the first entry that is none."""
    gpus = installed() if torch_has_cuda() else ()
    if listed is None:
        return list(gpus)
    chosen = []
    for entry in map(str.strip, listed.split(",")):
        matches = [gpu for gpu in gpus if entry == str(gpu.number) or (len(entry) > 4 and gpu.uuid.startswith(entry))]
        if gpus and entry.startswith("MIG-"):
            matches = [gpus[0]._replace(uuid=entry)]
        if len(matches) != 1:
            break
        chosen.append(matches[0])
    return chosen


def free_memory(gpu: Gpu) -> int:
    try:
        return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(gpu.number)).free
    except pynvml.NVMLError:  # as for a GPU that is split with MIG
        return gpu.memory


def loads() -> list[dict[str, float | str]]:
    readings: list[dict[str, float | str]] = []
    for gpu in installed():
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(gpu.number)
            load, used = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu, pynvml.nvmlDeviceGetMemoryInfo(handle).used
        except pynvml.NVMLError:
            continue
        readings.append({"name": gpu.name, "load": load, "memory_used": used, "memory": gpu.memory})
    return readings
