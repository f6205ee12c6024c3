"""Every decision that depends on whether a run is on a CPU or a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from smartpong.tensors.graphs import Graph, clone
from smartpong.tensors.streams import CudaStream, Stream


class Device:
    """The CPU, which does each operation as it is called."""

    torch_device = torch.device("cpu")
    # Whether operations are launched and done later. Then each has a fixed cost, and reading a result waits for all.
    asynchronous = False
    # Inductor writes a shared expression out again for each of its users, unless it is larger than this. With its
    # own limits, generating the code of Pong's step takes six times as long.
    inductor_options: dict[str, Any] = {
        "realize_opcount_threshold": 14,
        "realize_reads_threshold": 1,
        "realize_acc_reads_threshold": 3,
    }

    @property
    def name(self) -> str:
        return torch.backends.cpu.get_cpu_capability()

    def has_bfloat16(self) -> bool:
        return torch.cpu._is_avx512_bf16_supported()

    def hidden_dtype(self, precision: str) -> torch.dtype:
        if precision == "auto":
            return torch.bfloat16 if self.has_bfloat16() else torch.float32
        return getattr(torch, precision)

    def synchronize(self) -> None:
        """Waits until all that was launched is done."""

    def side_stream(self) -> Stream:
        """For work that another thread does at the same time."""
        return Stream()

    def graph[T](
        self, function: Callable[..., T], state: Sequence[Tensor] = (), empty: Sequence[Tensor] = ()
    ) -> Callable[..., T]:
        """`function`, as a CUDA graph where there are any. See `Graph` for the arguments."""
        return function

    def keep[T](self, result: T) -> T:
        """A result of `graph` that the next call does not overwrite."""
        return result


class Cuda(Device):
    """The one GPU that this process sees."""

    torch_device = torch.device("cuda")
    asynchronous = True
    # Inductor's patterns would join a product and its bias as addmm, which on a GPU first copies the bias.
    inductor_options = {"pattern_matcher": False}

    def __init__(self, graphs: bool = True) -> None:
        self.graphs = graphs
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = False  # on by default, and it rounds float32 to 10 bits in convolutions

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name()

    def has_bfloat16(self) -> bool:
        return torch.cuda.is_bf16_supported(including_emulation=False)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def side_stream(self) -> Stream:
        return CudaStream()

    def graph[T](
        self, function: Callable[..., T], state: Sequence[Tensor] = (), empty: Sequence[Tensor] = ()
    ) -> Callable[..., T]:
        return Graph(function, state, empty) if self.graphs else function

    def keep[T](self, result: T) -> T:
        return clone(result) if self.graphs else result


CPU = Device()


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's GPU allocator raises OutOfMemoryError. CUDA, its libraries and the CPU say it in words."""
    signs = ("out of memory", "_STATUS_ALLOC_FAILED", "ALLOCATION_FAILED", "can't allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)
