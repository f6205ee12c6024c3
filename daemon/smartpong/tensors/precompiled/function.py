"""A function that calls its compiled library."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from smartpong.tensors.precompiled import builds, cache
from smartpong.tensors.precompiled.builds import Request
from smartpong.tensors.precompiled.calls import Call, describe, leaves, mark_dynamic, replace_leaves, with_tensors
from smartpong.tensors.precompiled.library import Library


class Traits(NamedTuple):
    batch_axis: int | None  # of all the arguments. One library serves any size of it
    per_env: bool  # whether it treats each row of the batch alone
    same_bits: bool  # whether it gives the same bits uncompiled, and so need not wait for its library


class Program:
    """The compiled code for arguments of one shape."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], same_bits: bool) -> None:
        self.function = function
        self.arguments = arguments
        self.same_bits = same_bits
        self.library: Library | None = None
        self.build: Future[None] | None = None
        self._look_up()

    def _look_up(self) -> None:
        """Loads the library, or else requests it. Sizes that the dynamic code does not serve get code of their own."""
        for dynamic in (True, False):
            call = describe(self.function, self.arguments, dynamic)
            path = cache.entry_path(call.description)
            entry = cache.read_entry(path)
            info = entry and cache.library_info(path.with_name(entry.library))
            if not (entry and info):
                self.build = builds.request(Request(path, call.description, cache.SOURCE_DIGEST, self.same_bits))
                return
            if all(low <= size <= high for size, (low, high) in zip(call.sizes, info.ranges, strict=True)):
                self._use(entry, call)
                return

    def _use(self, entry: cache.Entry, call: Call) -> None:
        self.library = Library(cache.folder() / entry.library, len(entry.inputs), entry.outputs)
        count = len(leaves(self.arguments))
        self.used_arguments = [number for number in entry.inputs if number < count]
        self.used_state = [call.tensors[number] for number in entry.inputs if number >= count]
        self.result = with_tensors(entry.result, range(entry.outputs))

    def load(self, wait: bool = False) -> None:
        """Takes the library once it is built. It waits for that if asked to, or if it cannot do without."""
        while self.build:
            builds.start()
            if self.same_bits and not wait and not self.build.done():
                return
            error = self.build.exception()
            if error and not self.same_bits:
                raise error
            self.build = None
            if not error:  # otherwise it stays uncompiled, and the builder has printed why
                self._look_up()

    def __call__(self, arguments: list[Tensor]) -> Any:
        assert self.library
        inputs = [arguments[number].contiguous() for number in self.used_arguments]
        return replace_leaves(self.result, self.library(inputs + self.used_state))


class PrecompiledFunction:
    """Of a method whose arguments are tensors, None or tuples of them, and which changes only its object's tensors.

    The object must keep its tensors, and change them in place.
    """

    def __init__(self, function: Callable[..., Any], is_rehearsal: Callable[[], bool], traits: Traits) -> None:
        self.function = function
        # As a method has, so that a description of its object leaves this out.
        self.__self__ = function.__self__  # type: ignore[attr-defined]
        self.is_rehearsal = is_rehearsal
        self.traits = traits
        self.programs: dict[object, Program] = {}

    def _example(self, tensor: Tensor) -> Tensor:
        example = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
        if self.traits.batch_axis is not None:
            mark_dynamic(example, self.traits.batch_axis % tensor.dim(), summed=not self.traits.per_env)
        return example

    def __call__(self, *arguments: Any) -> Any:
        tensors = leaves(arguments)
        signature = tuple([(tensor.shape, tensor.dtype) for tensor in tensors])
        program = self.programs.get(signature)
        if program is None:
            examples = tree_map_only(Tensor, self._example, arguments)
            program = self.programs[signature] = Program(self.function, examples, self.traits.same_bits)
        if program.build and not self.is_rehearsal():
            program.load()
        return program(tensors) if program.library else self.function(*arguments)
