"""A run's log, which takes all that its process prints and stays small."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

MAX_BYTES = 2_000_000
KEPT_BYTES = 500_000
CHECK_SECONDS = 0.2
STREAMS = 1, 2


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)  # what a game's C code has printed


def _trim(log: int) -> None:
    size = os.fstat(log).st_size
    if size > MAX_BYTES:
        with contextlib.suppress(OSError):
            tail = os.pread(log, KEPT_BYTES, size - KEPT_BYTES)
            os.ftruncate(log, 0)
            os.write(log, b"[Earlier output is dropped.]\n" + tail)


@contextlib.contextmanager
def printing_to(path: Path) -> Iterator[None]:
    """For stdout and stderr of this process, and of those that it starts meanwhile."""
    log = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    ended = threading.Event()

    def keep_trimming() -> None:
        while not ended.wait(CHECK_SECONDS):
            _trim(log)

    trimmer = threading.Thread(target=keep_trimming, daemon=True)
    trimmer.start()
    _flush()
    originals = [os.dup(stream) for stream in STREAMS]
    for stream in STREAMS:
        os.dup2(log, stream)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # the disk may be full
            _flush()
        for stream, original in zip(STREAMS, originals, strict=True):
            os.dup2(original, stream)
            os.close(original)
        ended.set()
        trimmer.join()
        _trim(log)
        os.close(log)
