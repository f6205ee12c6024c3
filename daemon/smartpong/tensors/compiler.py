"""torch.compile, set up once for every caller."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import platformdirs
import torch

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    "deterministic": True,  # no kernel is chosen by timing it, so the bits of a run do not depend on load
    "max_fusion_size": 4096,  # a game's step is one long chain of small operations
    "size_asserts": False,
    "compile_threads": 1,
}


@functools.cache
def can_compile() -> bool:
    """Whether inductor finds a C++ compiler."""
    # torch's own place for the cache is the temp folder, which a reboot empties.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(platformdirs.user_cache_path("smartpong") / "inductor"))
    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch._inductor.exc import InvalidCxxCompiler

    try:
        get_cpp_compiler()
    except InvalidCxxCompiler:
        return False
    return True


class Compiler:
    """Wraps functions in torch.compile, or leaves them as they are."""

    def __init__(self, wanted: bool) -> None:
        self.enabled = wanted and can_compile()

    def __call__(self, function: F) -> F:
        if not self.enabled:
            return function
        # A reused worker compiles the same functions for many configs.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1 << 20
        return cast(F, torch.compile(function, fullgraph=True, dynamic=False, options=OPTIONS))

    def vary_last_axis(self, *tensors: torch.Tensor) -> None:
        """Asks for code that serves any size of these tensors' last axis."""
        for tensor in tensors if self.enabled else ():
            torch._dynamo.maybe_mark_dynamic(tensor, tensor.dim() - 1)
