"""Compiling, set up once for every caller."""

import contextlib
import os
import shutil
import sys
import sysconfig
import traceback
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import torch

from smartpong.core.text import first_line
from smartpong.tensors.devices import CPU, Device, is_out_of_memory
from smartpong.tensors.precompiled import builds
from smartpong.tensors.precompiled.cache import inductor_folder
from smartpong.tensors.precompiled.calls import mark_dynamic
from smartpong.tensors.precompiled.function import PrecompiledFunction, Traits

OPTIONS: dict[str, Any] = {
    "deterministic": True,  # no kernel is chosen by timing it, so the bits of a run do not depend on load
    "max_fusion_size": 4096,  # a game's step is one long chain of small operations
    "size_asserts": False,
    "compile_threads": 1,
}


def missing_tool() -> str:
    """What inductor lacks to compile here, and how to get it. Empty if it lacks nothing."""
    if not shutil.which(os.environ.get("CXX", "g++")):
        return "No C++ compiler was found: `apt install g++`, or set CXX."
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        return f"Python's headers were not found: `apt install python{sysconfig.get_python_version()}-dev`."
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
    """Compiles functions, or leaves them as they are.

    SmartPong's own code is compiled ahead of time for a CPU. A GPU's code and a user's go through torch.compile.
    """

    def __init__(self, wanted: bool, device: Device = CPU, users_code: bool = False) -> None:
        inductor_folder()  # before anything imports the compiler, which would choose its own
        self.enabled = wanted and not missing_tool()
        self.device = device
        self.ahead_of_time = not (device.asynchronous or users_code) and sys.platform == "linux"
        self.rehearsing = False
        self.functions: weakref.WeakSet[PrecompiledFunction] = weakref.WeakSet()

    def __call__[F: Callable[..., Any]](
        self, function: F, *, batch_axis: int | None = None, per_env: bool = False, same_bits: bool = False
    ) -> F:
        """See `Traits` for the options. Only code that is compiled ahead of time has a use for them."""
        if not self.enabled:
            return function
        if self.ahead_of_time:
            precompiled = PrecompiledFunction(function, lambda: self.rehearsing, Traits(batch_axis, per_env, same_bits))
            self.functions.add(precompiled)
            return cast(F, precompiled)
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
            if self.ahead_of_time:
                mark_dynamic(tensor, axis % tensor.dim())
            else:
                torch._dynamo.maybe_mark_dynamic(tensor, axis % tensor.dim())

    @contextlib.contextmanager
    def requesting(self) -> Iterator[None]:
        """For calls whose results are thrown away. The libraries that they lack join the next batch of builds."""
        self.rehearsing = True
        try:
            yield
        finally:
            self.rehearsing = False

    @contextlib.contextmanager
    def rehearsal(self) -> Iterator[None]:
        """As `requesting`, and then builds that batch."""
        with self.requesting():
            yield
        builds.start()
        self._load(wait=False)

    def wait(self) -> None:
        """Until the functions called so far are compiled, even those that run uncompiled meanwhile."""
        self._load(wait=True)

    def _load(self, wait: bool) -> None:
        for function in self.functions:
            for program in function.programs.values():
                program.load(wait)
