"""Follows which tensors would be on a GPU, while all lie on the CPU. It refuses what CUDA would, and counts copies."""

import contextlib
import functools
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from smartpong.tensors.devices import Cuda
from smartpong.tensors.streams import Stream
from tests.fake_gpu.cuda import tensors_in

CUDA, CPU = torch.device("cuda"), torch.device("cpu")


def on_gpu(tensor):
    """torch.func wraps tensors where no mode sees it."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor) and not hasattr(tensor, "on_gpu"):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return getattr(tensor, "on_gpu", False)


def named_device(function, arguments, keywords):
    if function is Tensor.cpu:
        return CPU
    given = [keywords.get("device"), *(arguments[1:] if function is Tensor.to else ())]
    return next((torch.device(one) for one in given if isinstance(one, str | torch.device)), None)


def labelling(transform):
    """torch.func's `transform`, whose results lie where its first argument does."""

    def call(function, first, *others):
        results = function(first, *others)
        for tensor in tensors_in(results):
            tensor.on_gpu = on_gpu(first)
        return results

    return lambda *arguments, **keywords: functools.partial(call, transform(*arguments, **keywords))


class Transfers(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.blocking = 0
        self.device = Cuda(graphs=False)
        self.device.torch_device = CUDA
        self.device.side_stream = lambda: ModeStream(self)
        self.patches = [
            mock.patch.object(torch, "Generator", lambda *_, real=torch.Generator: real()),
            mock.patch.object(torch.func, "grad", labelling(torch.func.grad)),
            mock.patch.object(torch, "vmap", labelling(torch.vmap)),
        ]

    def __enter__(self):
        for patch in self.patches:
            patch.start()
        return super().__enter__()

    def __exit__(self, *error):
        for patch in self.patches:
            patch.stop()
        return super().__exit__(*error)

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function == Tensor.device.__get__:
            return CUDA if on_gpu(arguments[0]) else CPU
        inputs, target = tensors_in((arguments, keywords)), named_device(function, arguments, keywords)
        from_gpu = any(map(on_gpu, inputs))
        if function is Tensor.copy_:
            from_gpu, target = on_gpu(arguments[1]), CUDA if on_gpu(arguments[0]) else CPU
        elif function in (Tensor.__getitem__, Tensor.__setitem__):
            assert on_gpu(arguments[0]) or not from_gpu, "a tensor on the CPU has an index from the GPU"
        elif from_gpu:
            assert function is not Tensor.numpy, "numpy cannot read the GPU"
            assert all(on_gpu(one) or not one.dim() for one in inputs), f"{function} mixes devices"
        if function in (Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.nonzero):
            self.blocking += from_gpu
        if function in (Tensor.to, Tensor.cpu, Tensor.copy_) and target and (target == CUDA) != from_gpu:
            self.blocking += not keywords.get("non_blocking")
            if function is not Tensor.copy_:
                arguments = (arguments[0].clone(), *arguments[1:])
        arguments, keywords = tree_map(lambda one: CPU if one is CUDA else one, (arguments, keywords))
        result = function(*arguments, **keywords)
        for tensor in tensors_in(result):
            tensor.on_gpu = target == CUDA if target else from_gpu
        return result


class ModeStream(Stream):
    """A mode holds in one thread, so the learner's thread enters its own."""

    def __init__(self, transfers):
        self.transfers = transfers

    @contextlib.contextmanager
    def running(self):
        TorchFunctionMode.__enter__(self.transfers)
        try:
            yield
        finally:
            TorchFunctionMode.__exit__(self.transfers, None, None, None)
