"""Calls a compiled library through AOTInductor's C interface (torch/csrc/inductor/aoti_runtime/interface.h).

torch's own Python runner holds the GIL for the whole call, so no other thread could play while one learns.
"""

import ctypes
import weakref
from pathlib import Path

import torch
from torch import Tensor

Pointer = ctypes.c_void_p

# A tensor's handle comes and goes as a capsule.
_new_handles = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors
_take_tensors = torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs
_from_capsule = ctypes.PYFUNCTYPE(Pointer, ctypes.py_object, Pointer)(("PyCapsule_GetPointer", ctypes.pythonapi))
_to_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, Pointer, Pointer, Pointer)(("PyCapsule_New", ctypes.pythonapi))


def _check(status: int) -> None:
    if status:
        raise RuntimeError("Compiled code failed, and has printed why.")


class Library:
    """For one thread at a time."""

    def __init__(self, path: Path, inputs: int, outputs: int) -> None:
        library = ctypes.CDLL(str(path))
        self.model = Pointer()
        create = library.AOTInductorModelContainerCreateWithDevice
        _check(create(ctypes.byref(self.model), ctypes.c_size_t(1), b"cpu", None))
        weakref.finalize(self, library.AOTInductorModelContainerDelete, self.model).atexit = False
        self.run = library.AOTInductorModelContainerRun
        self.inputs = (Pointer * inputs)()
        self.outputs = (Pointer * outputs)()
        counts = ctypes.c_size_t(inputs), ctypes.c_size_t(outputs)
        self.arguments = self.model, self.inputs, counts[0], self.outputs, counts[1], None, None

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        # The library frees the handles that it is given, and freeing a tensor's last one would wait for the GIL.
        spare_handles = _new_handles(inputs)
        self.inputs[:] = [_from_capsule(handle, None) for handle in _new_handles(inputs)]
        status = self.run(*self.arguments)
        _take_tensors(spare_handles)
        _check(status)
        return _take_tensors([_to_capsule(handle, None, None) for handle in self.outputs[:]])
