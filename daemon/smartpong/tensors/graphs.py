"""CUDA graphs: many kernels, launched as one."""

import contextlib
import gc
import weakref
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from smartpong.core.text import first_line
from smartpong.tensors.streams import give_back_stream, take_stream


class GraphError(Exception):
    """A graph could not be captured, or gave another result than eager code.

    A failed capture can leave torch's allocator broken, so the process should not use the GPU again.
    """


def clone[T](tree: T) -> T:
    return tree_map_only(Tensor, torch.clone, tree)


@contextlib.contextmanager
def undoing(tensors: Sequence[Tensor], empty: Sequence[Tensor] = ()) -> Iterator[None]:
    """Puts the tensors' values back afterwards. The `empty` ones hold only zeros, and so need no copy."""
    saved = clone(tensors)
    yield
    for tensor, value in zip(tensors, saved, strict=True):
        tensor.copy_(value)
    for tensor in empty:
        tensor.zero_()


@contextlib.contextmanager
def _undoing_random_draws() -> Iterator[None]:
    """So that a replay draws the numbers that eager code drew, if the function has dropout, say."""
    saved = torch.cuda.get_rng_state()
    yield
    torch.cuda.set_rng_state(saved)


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Destroying any graph during a capture aborts it (pytorch/pytorch 161037), and a collection may destroy one."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _destroy(graph: torch.cuda.CUDAGraph, stream: torch.cuda.Stream) -> None:
    graph.reset()
    give_back_stream(stream)


def _same(first: Tensor, second: Tensor) -> bool:
    """NaN equals NaN here: a run that diverges is not the graph's fault."""
    return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())


class Graph[T]:
    """Captures `function` at the first call and replays it after that. Each call overwrites the last one's result.

    The first call runs the function eagerly, undoes that, and replays it. It raises GraphError unless both gave the
    same bits. `state` is what the function changes in place. So is `empty`, which holds only zeros at the first call
    and may be too large to copy, as a replay memory is.

    Each graph has a stream of its own for as long as it lives: destroying a graph frees its capture stream's cuBLAS
    workspace, which every other graph from that stream still uses (pytorch/pytorch 193402).
    """

    def __init__(self, function: Callable[..., T], state: Sequence[Tensor] = (), empty: Sequence[Tensor] = ()) -> None:
        self.function = function
        self.state = state
        self.empty = empty
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: object) -> T:
        if self.graph is None:
            self.arguments = clone(arguments)
            self.graph = self._capture_and_check()
            return self.result
        for captured, given in zip(tree_leaves(self.arguments), tree_leaves(arguments), strict=True):
            captured.copy_(given)
        self.graph.replay()
        return self.result

    def _effects(self, result: T) -> list[Tensor]:
        """All that a call has done, with a checksum for each tensor that is too large to copy."""
        returned = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        checksums = [tensor.sum(dtype=tensor.dtype) for tensor in self.empty]
        return [*returned, *self.state, *checksums]

    def _capture_and_check(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        stream = self.stream = take_stream()
        weakref.finalize(self, _destroy, graph, stream).atexit = False

        # Compiling and cuBLAS's set-up cannot be captured, so they happen in an eager run on the same stream.
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), undoing(self.state, self.empty), _undoing_random_draws():
            expected = clone(self._effects(self.function(*self.arguments)))
        torch.cuda.current_stream().wait_stream(stream)

        try:
            with _no_garbage_collection(), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self.result = self.function(*self.arguments)
            graph.replay()
            replayed = self._effects(self.result)
            same = len(replayed) == len(expected) and all(map(_same, replayed, expected))
        except Exception as error:
            # Ending a capture that has failed raises a second error, which says less than the first.
            raise GraphError(f"its capture failed with {first_line(error.__context__ or error)}") from error
        if not same:
            raise GraphError("its replay gave other results than eager code")
        return graph
