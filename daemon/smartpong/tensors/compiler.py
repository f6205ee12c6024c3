"""torch.compile, set up once for every caller."""

import functools
import os
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import platformdirs
import torch

from smartpong.core.text import first_line
from smartpong.tensors.devices import CPU, Device, is_out_of_memory

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    "deterministic": True,  # no kernel is chosen by timing it, so the bits of a run do not depend on load
    "max_fusion_size": 4096,  # a game's step is one long chain of small operations
    "size_asserts": False,
    "compile_threads": 1,
}


@functools.cache
def missing_tool() -> str:
    """What inductor lacks to compile here, and how to get it. Empty if it lacks nothing."""
    # torch's own place for the cache is the temp folder, which a reboot empties.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(platformdirs.user_cache_path("smartpong") / "inductor"))
    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch._inductor.exc import InvalidCxxCompiler

    try:
        get_cpp_compiler()
    except InvalidCxxCompiler:
        return "No C++ compiler was found: `apt install g++`, or set CXX."
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        return "Python's headers were not found: `apt install python3-dev`."
    return ""


def triton_failure(error: Exception) -> str:
    """The cause, if generating, building or launching kernels failed, so that uncompiled code may still work."""
    from torch._dynamo.exc import ShortenTraceback  # the base of all errors of a compiler's backend

    if is_out_of_memory(error):
        return ""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_triton = any(module.startswith(("triton.", "torch._inductor.runtime.triton")) for module in modules)
    if in_triton or isinstance(error, ShortenTraceback):
        return first_line(getattr(error, "inner_exception", error))
    return ""


class Compiler:
    """Wraps functions in torch.compile, or leaves them as they are."""

    def __init__(self, wanted: bool, device: Device = CPU) -> None:
        self.enabled = wanted and not missing_tool()
        self.device = device

    def __call__(self, function: F) -> F:
        if not self.enabled:
            return function
        # A reused worker compiles the same functions for many configs.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1 << 20
        torch._dynamo.config.allow_rnn = True  # for a user's network
        options = OPTIONS | self.device.inductor_options
        return cast(F, torch.compile(function, fullgraph=True, dynamic=False, options=options))

    def mark_dynamic(self, axis: int, *tensors: torch.Tensor) -> None:
        """Asks for code that serves any size of this axis of these tensors."""
        if not self.enabled:
            return
        for tensor in tensors:
            torch._dynamo.maybe_mark_dynamic(tensor, axis % tensor.dim())
