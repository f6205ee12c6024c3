"""From the description of a call to a graph of torch's operations, on tensors that have no values."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from smartpong.tensors.precompiled.calls import SHORT_SUM, Description, DynamicSize, with_tensors, without_tensors


class Trace(NamedTuple):
    graph: GraphModule
    inputs: list[int]  # the call's tensors that the graph takes
    examples: list[Tensor]  # of those
    outputs: int
    result: bytes
    sizes: list[torch.SymInt]  # the dynamic ones
    shapes: ShapeEnv

    def ranges(self) -> list[tuple[float, float]]:
        """Of each dynamic size, after compiling. They are empty if the code assumes more than ranges can say."""
        for guard in self.shapes.guards:
            if not self.shapes.bound_sympy(guard.expr).lower:
                return [(0, 0)] * len(self.sizes)
        allowed = [self.shapes.bound_sympy(size.node.expr) for size in self.sizes]
        return [(float(one.lower), float(one.upper)) for one in allowed]


def _symbol(shapes: ShapeEnv, size: DynamicSize) -> Any:
    """Inductor tunes its code to an example. This one is fixed, so no run's bits depend on which run compiled first."""
    example = (4 * SHORT_SUM if size.is_long_sum else SHORT_SUM // 4) + 64 * size.number
    source = ConstantSource(f"size{size.number}")
    symbol = shapes.create_symbol(example, source, DimDynamic.DYNAMIC)
    return shapes.create_symintnode(symbol, hint=example, source=source)


def trace(description: Description) -> Trace:
    shapes = ShapeEnv()
    symbols: dict[DynamicSize, Any] = {}
    tensors = []
    with FakeTensorMode(shape_env=shapes):
        for dtype, shape in description.types:
            for size in shape:
                if isinstance(size, DynamicSize) and size not in symbols:
                    symbols[size] = _symbol(shapes, size)
            sizes = [symbols[size] if isinstance(size, DynamicSize) else size for size in shape]
            tensors.append(torch.empty(sizes, dtype=dtype))

    result = b""
    outputs: list[Tensor] = []

    def call(*given: Tensor) -> list[Tensor]:
        nonlocal result, outputs
        arguments, function = with_tensors(description.pickled, given)
        result, outputs = without_tensors(function(*arguments))
        return outputs

    graph = make_fx(call, tracing_mode="symbolic")(*tensors)
    graph.graph.set_codegen(torch.fx.CodeGen())
    graph.graph.eliminate_dead_code()
    inputs: list[int] = []
    for number, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        if node.users:
            node.name = node.target = f"input_{len(inputs)}"  # so that the graph's text says nothing of the unused
            inputs.append(number)
        else:
            graph.graph.erase_node(node)
    graph.recompile()
    examples = [tensors[number] for number in inputs]
    return Trace(graph, inputs, examples, len(outputs), result, list(symbols.values()), shapes)
