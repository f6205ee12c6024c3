"""Inductor's code for a GPU, generated and compiled on a machine that has none.

It needs a CUDA build of torch, such as PyPI's, and leans on private parts of the version in constraints.txt.
"""

import contextlib
import copy
import dataclasses
import functools
import importlib.util
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import compile_fx, scheduler
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime import triton_helpers
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.driver import driver

CUDA = torch.device("cuda", 0)
WARP = 32


@dataclasses.dataclass(frozen=True)
class Card:
    """The fields of torch.cuda.get_device_properties that Inductor reads."""

    name: str
    major: int
    minor: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    total_memory: int
    L2_cache_size: int
    shared_memory_per_block_optin: int
    regs_per_multiprocessor: int = 65536
    max_threads_per_block: int = 1024
    warp_size: int = WARP
    gcnArchName: str = ""

    @property
    def target(self) -> GPUTarget:
        return GPUTarget("cuda", 10 * self.major + self.minor, WARP)

    @property
    def has_bfloat16(self) -> bool:
        return self.major >= 8


H100 = Card("NVIDIA H100", 9, 0, 132, 2048, 80 << 30, 50 << 20, 227 << 10)
T4 = Card("Tesla T4", 7, 5, 40, 1024, 16 << 30, 4 << 20, 64 << 10)


@dataclasses.dataclass
class Function:
    """A compiled function: the module that Inductor wrote for it, and how often it has been called."""

    code: str
    calls: int = 0

    @property
    def body(self) -> str:
        return self.code[self.code.index("def call(") :]


class _Generated(BaseException):
    """Stops Inductor before it loads the code. It would wrap an Exception in one of its own."""


def _stop_with_code(lowering: GraphLowering) -> None:
    raise _Generated(lowering.codegen()[0].value)


@contextlib.contextmanager
def _pretending(card: Card) -> Iterator[None]:
    answers = [
        (torch.cuda, "_lazy_init", None),
        (torch.cuda, "current_device", 0),
        (torch.cuda, "get_device_name", card.name),
        (torch.cuda, "get_device_properties", card),
        (torch.cuda, "get_device_capability", (card.major, card.minor)),
        (torch.cuda, "is_bf16_supported", card.has_bfloat16),
        (CudaInterface, "get_device_properties", card),
        (CudaInterface, "is_bf16_supported", card.has_bfloat16),
        (scheduler, "has_triton", True),
    ]
    driver.set_active(SimpleNamespace(get_current_target=lambda: card.target))
    with contextlib.ExitStack() as stack:
        for owner, name, answer in answers:
            stack.enter_context(mock.patch.object(owner, name, return_value=answer))
        stack.enter_context(mock.patch.object(GraphLowering, "compile_to_module", _stop_with_code))
        yield


def _on_gpu(tensor: FakeTensor) -> FakeTensor:
    with _disable_current_modes():
        storage = torch.empty(1 << 40, dtype=tensor.dtype, device="meta")
        return FakeTensor(
            tensor.fake_mode, storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()), CUDA
        )


def _code_for(module: torch.fx.GraphModule, card: Card, options: dict[str, Any]) -> str:
    """Moves a graph that was traced on the CPU to the GPU, and lowers it."""
    inputs = []
    for node in module.graph.nodes:
        if "device" in node.kwargs:
            node.update_kwarg("device", CUDA)
        if node.op == "placeholder":
            node.meta["val"] = tree_map_only(FakeTensor, _on_gpu, node.meta["val"])
            inputs.append(node.meta["val"])
    module.recompile()
    try:
        with _pretending(card):
            compile_fx.fake_tensor_prop(module, inputs)
            compile_fx.compile_fx_inner(module, inputs, **options)
    except _Generated as generated:
        return generated.args[0]
    raise RuntimeError("Inductor generated no code")


@contextlib.contextmanager
def generating(card: Card) -> Iterator[list[Function]]:
    """In this block torch.compile adds each function's code for `card` to the list, and runs it eagerly on the CPU."""
    functions: list[Function] = []

    def lower(module: torch.fx.GraphModule, _: object, **options: Any) -> Callable[[list[Any]], Any]:
        on_cpu = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
        function = Function(_code_for(module, card, options))
        functions.append(function)

        def run(arguments: list[Any]) -> Any:
            function.calls += 1
            with _disable_current_modes():
                return on_cpu(*arguments)

        run._boxed_call = True
        return run

    def compile_for_card(function: Any, options: dict[str, Any], **keywords: Any) -> Any:
        backend = functools.partial(compile_fx.compile_fx, inner_compile=lower, config_patches=options)
        return real_compile(function, backend=backend, **keywords)

    real_compile = torch.compile
    torch._dynamo.reset()
    with (
        mock.patch.object(torch, "compile", compile_for_card),
        torch._inductor.config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield functions


def compile_kernels(function: Function, card: Card) -> int:
    """Compiles each Triton kernel to machine code, in every setting that Inductor would try. Returns how many."""
    sources = re.findall(r"async_compile\.triton\('(\w+)', '''(.*?)''', device_str", function.code, re.DOTALL)
    for name, source in sources:
        # Triton reads a kernel's source from its file.
        with tempfile.TemporaryDirectory() as folder, mock.patch.object(triton_helpers, "set_driver_to_gpu"):
            path = Path(folder) / f"{name[-40:]}.py"
            path.write_text(source)
            spec = importlib.util.spec_from_file_location(path.stem, path)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            kernel = getattr(module, name)
            meta = kernel.triton_meta
            for setting in kernel.configs:
                tree = ASTSource(kernel.fn, meta["signature"], meta["constants"] | setting.kwargs, meta["configs"][0])
                options = {"num_warps": setting.num_warps, "num_stages": setting.num_stages}
                if not triton.compile(tree, target=card.target, options=options).asm["cubin"]:
                    raise RuntimeError(f"{name} gave no machine code for {card.name}")
    return len(sources)
