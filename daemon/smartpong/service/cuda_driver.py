"""A script that prints, as JSON, the GPUs that CUDA shows this process, in CUDA's order.

CUDA reads CUDA_VISIBLE_DEVICES once, and keeps the driver open from then on. So the daemon asks in a process of its
own, which imports only the standard library.
"""

import ctypes
import json
import uuid
from typing import Any

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # of cuda.h's CUdevice_attribute


def _call(function: Any, *arguments: object) -> None:
    if status := function(*arguments):
        raise OSError(f"{function.__name__} gave CUDA error {status}")


def _read_int(function: Any, *arguments: object) -> int:
    result = ctypes.c_int()
    _call(function, ctypes.byref(result), *arguments)
    return result.value


def _describe(cuda: ctypes.CDLL, ordinal: int) -> dict[str, Any]:
    device = _read_int(cuda.cuDeviceGet, ordinal)
    name, identity, memory = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16), ctypes.c_size_t()
    _call(cuda.cuDeviceGetName, name, len(name), device)
    # The second version, from driver 470, tells a MIG slice from its parent. The memory is the slice's own too.
    _call(getattr(cuda, "cuDeviceGetUuid_v2", cuda.cuDeviceGetUuid), identity, device)
    _call(cuda.cuDeviceTotalMem_v2, ctypes.byref(memory), device)
    major = _read_int(cuda.cuDeviceGetAttribute, CAPABILITY_MAJOR, device)
    minor = _read_int(cuda.cuDeviceGetAttribute, CAPABILITY_MINOR, device)
    prefix = "MIG" if b" MIG " in name.value else "GPU"
    return {
        "uuid": f"{prefix}-{uuid.UUID(bytes=identity.raw)}",
        "name": name.value.decode(),
        "memory": memory.value,
        "capability": [major, minor],
        "driver_cuda": _read_int(cuda.cuDriverGetVersion) // 1000,
    }


def devices() -> list[dict[str, Any]]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
        _call(cuda.cuInit, 0)
    except OSError:  # no driver, or no visible GPU
        return []
    return [_describe(cuda, ordinal) for ordinal in range(_read_int(cuda.cuDeviceGetCount))]


if __name__ == "__main__":
    print(json.dumps(devices()))
