"""Streams: queues of work that a GPU does side by side."""

import contextlib
import weakref
from collections.abc import Iterator

import torch

# torch.cuda.Stream() hands out the same 32 streams in turn, so a new one may be one that is still in use.
_unused: list[torch.cuda.Stream] = []


def take_stream() -> torch.cuda.Stream:
    """A stream that nothing else here uses until it is given back."""
    return _unused.pop() if _unused else torch.cuda.Stream()


def give_back_stream(stream: torch.cuda.Stream) -> None:
    _unused.append(stream)


class Stream:
    """On a CPU there is nothing to queue."""

    def wait_for_caller(self) -> None:
        """Makes this stream's later work wait for what the calling thread has launched so far."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The block's work goes on this stream, and is done when the block ends."""
        yield


class CudaStream(Stream):
    def __init__(self) -> None:
        self.stream = take_stream()
        weakref.finalize(self, give_back_stream, self.stream)

    def wait_for_caller(self) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with torch.cuda.stream(self.stream):
            yield
        self.stream.synchronize()
