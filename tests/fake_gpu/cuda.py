"""torch.cuda's graphs and streams, on the CPU.

As on a GPU, a capture computes nothing and refuses whatever needs the host, and a replay runs no Python: it repeats
the operations on the same addresses, with the same scalars. It also has the two faults of torch that graphs.py avoids.
"""

import contextlib
import gc
import itertools
import sys
import threading

import torch
from torch._inductor.output_code import CompiledFxGraph
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
POOL_SIZE = 32
run_compiled = CompiledFxGraph.__call__
local = threading.local()


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def address(tensor):
    return tensor.untyped_storage().data_ptr()


def pinned(tree):
    """Views that keep today's address and shape, whatever becomes of the tensors."""
    return tree_map_only(torch.Tensor, torch.Tensor.detach, tree)


def needs_the_host(operation, arguments):
    if operation is aten.lift_fresh.default:  # a tensor made from Python's numbers
        return arguments[0].dim() > 0
    if operation in (aten.index.Tensor, aten.index_put_.default):
        return any(index.dtype == torch.bool for index in tensors_in(arguments[1]))
    if operation is aten.repeat_interleave.Tensor:
        return False  # with no output_size, the fake-tensor tests refuse it
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))


class Stream:
    def __init__(self):
        self.workspace = 0  # changes when cuBLAS's workspace for this stream is freed

    def wait_stream(self, other):
        pass

    def synchronize(self):
        pass


class Graph:
    replays = 0  # of all graphs

    def __init__(self):
        self.nodes = []  # (function, arguments, keywords, the tensors that its results go into)
        self.stream = None

    def replay(self):
        if self.stream.workspace != self.workspace:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        Graph.replays += 1
        for function, arguments, keywords, outputs in self.nodes:
            for output, result in zip(outputs, tensors_in(function(*arguments, **keywords)), strict=True):
                if output is not None:
                    output.copy_(result)

    def reset(self):
        if self.stream:
            self.stream.workspace += 1
            self.stream, self.nodes = None, []
            if capture := getattr(local, "capture", None):
                capture.invalidated = True

    __del__ = reset


class Capture(TorchDispatchMode):
    """It runs each operation to learn the shapes, and takes all that back at the end."""

    def __init__(self, graph):
        super().__init__()
        self.graph, self.saved, self.invalidated = graph, {}, False

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if needs_the_host(operation, arguments):
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({operation})")
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **keywords)
        schema = operation._schema.arguments
        given = dict(zip((argument.name for argument in schema), arguments, strict=False)) | keywords
        written = [given.get(one.name) for one in schema if one.alias_info and one.alias_info.is_write]
        return self.add_node(operation, arguments, keywords, written)

    def add_node(self, function, arguments, keywords, written):
        for tensor in tensors_in(written):
            if address(tensor) not in self.saved:
                self.saved[address(tensor)] = tensor.untyped_storage(), tensor.untyped_storage().clone()
        result = function(*arguments, **keywords)
        inputs = {address(tensor) for tensor in tensors_in((arguments, keywords))}
        outputs = [None if address(tensor) in inputs else tensor.detach() for tensor in tensors_in(result)]
        self.graph.nodes.append((function, pinned(arguments), pinned(keywords), outputs))
        return result

    def take_back(self):
        for storage, before in self.saved.values():
            storage.copy_(before)
        for *_, outputs in self.graph.nodes:
            for output in tensors_in(outputs):
                output.untyped_storage().fill_(255)  # NaN, or -1


def call_compiled(compiled, inputs):
    """Inductor's kernels pass by the dispatcher, so each compiled function is one node."""
    if (capture := getattr(local, "capture", None)) is None:
        return run_compiled(compiled, inputs)
    with _disable_current_modes():
        return capture.add_node(lambda *arguments: run_compiled(compiled, list(arguments)), inputs[:], {}, inputs)


@contextlib.contextmanager
def capturing(graph, stream, capture_error_mode):
    graph.stream, graph.workspace = stream, stream.workspace
    local.capture = capture = Capture(graph)
    try:
        if gc.isenabled():  # as any allocation may
            gc.collect()
        with torch.random.fork_rng(devices=[]), capture:
            yield
    finally:
        local.capture = None
        capture.take_back()
    if capture.invalidated:
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture")


def replay_half(graph, replay=Graph.replay):
    graph.nodes, nodes = graph.nodes[: len(graph.nodes) // 2], graph.nodes
    replay(graph)
    graph.nodes = nodes


def refuse_capture(*_, **__):
    raise RuntimeError("CUDA error: operation not supported")


def refuse_compiling(function, real=torch.compile, **options):
    def backend(*_):
        raise RuntimeError("PTX assembly aborted")

    return real(function, backend=backend, **options | {"options": None})


def install(patch, fault=None):
    """`patch` is setattr, or monkeypatch's. A `fault` is that of a GPU on which capture, replay or triton fails."""
    pool, default = itertools.cycle([Stream() for _ in range(POOL_SIZE)]), Stream()
    patch(sys.modules["smartpong.tensors.devices"].Cuda, "torch_device", torch.device("cpu"))
    patch(sys.modules["smartpong.tensors.streams"], "_unused", [])
    patch(CompiledFxGraph, "__call__", call_compiled)
    replacements = {
        "CUDAGraph": Graph,
        "graph": refuse_capture if fault == "capture" else capturing,
        "Stream": type("PooledStream", (), {"__new__": lambda _: next(pool)}),
        "current_stream": lambda: default,
        "stream": contextlib.nullcontext,
        "synchronize": lambda: None,
        "get_rng_state": torch.get_rng_state,
        "set_rng_state": torch.set_rng_state,
        "get_device_name": lambda: "fake GPU",
        "is_bf16_supported": lambda including_emulation: torch.cpu._is_avx512_bf16_supported(),
    }
    for name, replacement in replacements.items():
        patch(torch.cuda, name, replacement)
    if fault == "replay":
        patch(Graph, "replay", replay_half)
    if fault == "triton":
        patch(torch, "compile", refuse_compiling)
