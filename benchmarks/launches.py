"""Counts the nodes of each Pong preset's CUDA graph, and compiles its kernels for an H100 and a T4, with no GPU."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.common import PONG_PRESETS, choose, print_table
from benchmarks.triton_code import H100, T4, Card, Function, compile_kernels, generating
from smartpong.config import sources
from smartpong.config.run import RunConfig
from smartpong.tensors.devices import Cuda
from smartpong.training.trainer import Trainer

# Operations that take more than one node: a copy or a fill before the work, or a scan's set-up.
NODES = {"addmm": 2, "baddbmm": 2, "cumsum": 2, "repeat_interleave": 3, "scatter_add": 2}


class TensorsOnCpu(Cuda):
    """Decides as a GPU does."""

    torch_device = torch.device("cpu")


class EagerNodes(TorchDispatchMode):
    """Counts the operations outside compiled functions."""

    count = 0

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if not operation.is_view:
            self.count += NODES.get(operation.overloadpacket.__name__, 1)
        return operation(*arguments, **keywords or {})


def nodes_of(function: Function) -> int:
    library_calls = re.findall(
        r"(?:extern_kernels\.|= torch\.ops\.aten\.|^\s+aten\.)(\w+)", function.body, re.MULTILINE
    )
    return function.body.count(".run(") + sum(NODES.get(name, 1) for name in library_calls)


def iterate_once(config: RunConfig, card: Card) -> tuple[list[Function], int]:
    """The compiled functions of an iteration, and the nodes of its graph."""
    config = config.model_copy(update={"precision": "bfloat16" if card.has_bfloat16 else "float32"})
    with generating(card) as functions:
        trainer = Trainer(config, TensorsOnCpu(graphs=False))
        trainer.warm_up()
        for function in functions:
            function.calls = 0
        with EagerNodes() as eager:
            trainer.loop.iterate()
    return functions, eager.count + sum(function.calls * nodes_of(function) for function in functions)


def rows(names: list[str]) -> Iterator[tuple[object, ...]]:
    for name in names:
        (config,) = sources.resolve_all(sources.read(name, Path.cwd()), {}, Path.cwd(), has_gpu=True)
        nodes, kernels = {}, {}
        for card in (H100, T4):
            functions, nodes[card] = iterate_once(config, card)
            kernels[card] = sum(compile_kernels(function, card) for function in functions)
        per_million = nodes[H100] / config.batch * 1e6
        yield f"`{name}`", f"{config.batch:,}", nodes[H100], f"{per_million:,.0f}", kernels[H100], kernels[T4]


def main() -> None:
    header = ("Preset", "Steps in a graph", "Nodes", "Per million steps", "Kernels for sm_90", "For sm_75")
    print_table(header, rows(choose(__doc__, PONG_PRESETS)))


if __name__ == "__main__":
    main()
