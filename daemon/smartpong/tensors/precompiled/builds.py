"""Asks another process for the libraries that the cache lacks."""

import contextlib
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from smartpong.tensors.precompiled.calls import Description


class BuildError(Exception):
    pass


class Request(NamedTuple):
    entry: Path
    description: Description
    source_digest: str
    in_background: bool  # whether training goes on meanwhile


class _Builder:
    """A process that imports the compiler at once, and then builds a batch of requests side by side."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        line = [sys.executable, "-P", "-m", "smartpong.tensors.precompiled.builder"]
        self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def build(self) -> None:
        unanswered = dict(enumerate(self.requests))
        try:
            with self.process as process:
                assert process.stdin and process.stdout
                with contextlib.suppress(BrokenPipeError), process.stdin:
                    pickle.dump(self.requests, process.stdin)
                for answer in process.stdout:
                    number, error = json.loads(answer)
                    _finish(unanswered.pop(number).entry, error)
        finally:
            for left in unanswered.values():
                _finish(left.entry, "The compiler's process ended early.")


_lock = threading.Lock()
_next_builder: _Builder | None = None
_futures: dict[Path, Future[None]] = {}  # of the builds that are not over, by their entries


def request(wanted: Request) -> Future[None]:
    """The build begins at the next `start`."""
    global _next_builder
    with _lock:
        if wanted.entry not in _futures:
            _next_builder = _next_builder or _Builder()
            _next_builder.requests.append(wanted)
            _futures[wanted.entry] = Future()
        return _futures[wanted.entry]


def start() -> None:
    global _next_builder
    with _lock:
        if _next_builder:
            threading.Thread(target=_next_builder.build, daemon=True).start()
        _next_builder = None


def _finish(entry: Path, error: str) -> None:
    with _lock:
        future = _futures.pop(entry)
    if error:
        future.set_exception(BuildError(error))
    else:
        future.set_result(None)
