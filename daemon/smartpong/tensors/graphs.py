"""CUDA graphs: many kernels, launched as one."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

T = TypeVar("T")


def clone(tree: T) -> T:
    return tree_map_only(torch.Tensor, torch.clone, tree)


@contextlib.contextmanager
def undoing(tensors: Sequence[torch.Tensor]) -> Iterator[None]:
    """Puts the tensors' values back afterwards."""
    saved = clone(tensors)
    yield
    for tensor, value in zip(tensors, saved, strict=True):
        tensor.copy_(value)


@functools.cache
def _stream(lane: int) -> torch.cuda.Stream:
    """Each stream gets a cuBLAS workspace for good, so graphs share them."""
    return torch.cuda.Stream()


class Graph(Generic[T]):
    """Records `function` at the first call and replays it after that. Each call overwrites the last one's result.

    The first call runs the function twice. What the extra run does to `state` is undone. Graphs that are replayed at
    the same time need different lanes.
    """

    def __init__(self, function: Callable[..., T], state: Sequence[torch.Tensor] = (), lane: int = 0) -> None:
        self.function, self.state, self.lane = function, state, lane
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: object) -> T:
        if self.graph is None:
            self.graph = self._record(arguments)
        for recorded, given in zip(tree_leaves(self.arguments), tree_leaves(arguments), strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return self.result

    def _record(self, arguments: tuple[object, ...]) -> torch.cuda.CUDAGraph:
        self.arguments = clone(arguments)
        # Compiling and cuBLAS's set-up cannot be recorded, and torch asks that this first run be on a side stream.
        side = _stream(self.lane)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side), undoing(self.state):
            self.function(*self.arguments)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            self.result = self.function(*self.arguments)
        return graph
