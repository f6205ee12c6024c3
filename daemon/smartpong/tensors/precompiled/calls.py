"""A call of a function, split into the tensors that it can reach and a description of all else."""

import copyreg
import io
import pickle
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from smartpong.config.base import Model
from smartpong.config.params import parameters

# Inductor adds up longer rows in another way, so code for a dynamic size serves only one side of this limit.
SHORT_SUM = 4096


class DynamicSize(NamedTuple):
    number: int  # sizes with the same number are equal
    is_long_sum: bool


class TensorType(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int | DynamicSize, ...]


class Description(NamedTuple):
    """All that decides the compiled code, besides the source and the machine."""

    pickled: bytes  # the function and its arguments, with each tensor replaced by its number
    types: tuple[TensorType, ...]  # of those tensors
    threads: int


class Call(NamedTuple):
    description: Description
    tensors: list[Tensor]  # first the arguments', then those of the function's object
    sizes: list[int]  # that the dynamic sizes have in this call


def mark_dynamic(tensor: Tensor, axis: int, summed: bool = False) -> None:
    """The mark stays on the tensor, as torch.compile's do. `summed` is whether code may add up along the axis."""
    vars(tensor).setdefault("dynamic_axes", {})[axis] = summed


def _traced_config(config: Model) -> dict[str, Any]:
    """Without the number of envs, which is dynamic, or schedules, whose values come as tensors."""
    left_out = {parameter.key for parameter in parameters(type(config)) if parameter.live} | {"envs"}
    values = {name: value for name, value in vars(config).items() if name not in left_out or isinstance(value, Tensor)}
    return config.__getstate__() | {"__dict__": values, "__pydantic_fields_set__": set()}


class _Pickler(pickle.Pickler):
    """An object's `untraced` names the attributes that no compiled function reads. Tracing fails if one does."""

    def __init__(self, file: io.BytesIO, tensors: list[Tensor]) -> None:
        super().__init__(file)
        self.fast = True  # no memo, which would make the bytes depend on which equal strings are the same object
        self.tensors = tensors
        self.numbers: dict[int, int] = {}

    def persistent_id(self, item: object) -> int | None:
        if not isinstance(item, Tensor):
            return None
        if id(item) not in self.numbers:
            self.numbers[id(item)] = len(self.tensors)
            self.tensors.append(item)
        return self.numbers[id(item)]

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, Model):
            state = _traced_config(item)
        elif hasattr(item, "untraced") and not isinstance(item, type):
            state = {}
            for name, value in vars(item).items():
                is_own_method = getattr(value, "__self__", None) is item  # a cycle, and its class has it anyway
                if name not in item.untraced and not is_own_method:
                    state[name] = value
        else:
            return NotImplemented
        return copyreg.__newobj__, (type(item),), state  # type: ignore[attr-defined]


def without_tensors(item: object) -> tuple[bytes, list[Tensor]]:
    file = io.BytesIO()
    tensors: list[Tensor] = []
    _Pickler(file, tensors).dump(item)
    return file.getvalue(), tensors


def with_tensors(pickled: bytes, tensors: Sequence[Any]) -> Any:
    """The inverse of `without_tensors`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return tensors[number]

    return Unpickler(io.BytesIO(pickled)).load()


def leaves(items: Iterable[Any]) -> list[Tensor]:
    """Of tensors, None and tuples of them. Unlike torch's pytrees, this is quick enough for each step of a game."""
    found = []
    for item in items:
        if isinstance(item, Tensor):
            found.append(item)
        elif item is not None:
            found += leaves(item)
    return found


def replace_leaves(template: Any, tensors: Sequence[Tensor]) -> Any:
    """`template`, of dicts and tuples, with each whole number replaced by that one of `tensors`."""
    if isinstance(template, int):
        return tensors[template]
    if isinstance(template, dict):
        return {name: replace_leaves(item, tensors) for name, item in template.items()}
    return tuple.__new__(type(template), [replace_leaves(item, tensors) for item in template])


def describe(function: object, arguments: tuple[Any, ...], dynamic: bool) -> Call:
    """The arguments must be distinct tensors. With `dynamic`, the marked axes may have other sizes in other calls."""
    pickled, tensors = without_tensors((arguments, function))
    symbols: dict[int, DynamicSize] = {}  # by their sizes in this call
    types = []
    for tensor in tensors:
        assert tensor.is_contiguous()
        marks = getattr(tensor, "dynamic_axes", {}) if dynamic else {}
        shape: list[int | DynamicSize] = list(tensor.shape)
        for axis, size in enumerate(tensor.shape):
            if axis in marks and size > 1:  # torch treats 1 as a constant
                shape[axis] = symbols.setdefault(size, DynamicSize(len(symbols), marks[axis] and size > SHORT_SUM))
        types.append(TensorType(tensor.dtype, tuple(shape)))
    return Call(Description(pickled, tuple(types), torch.get_num_threads()), tensors, list(symbols))
