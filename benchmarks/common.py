"""What the benchmarks share."""

import argparse
import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from smartpong.config.run import RunConfig
from smartpong.config.sources import presets
from smartpong.service.placement import Placement

BIN = Path(sys.executable).parent
CORES = len(os.sched_getaffinity(0))
PONG_PRESETS = [name for name in presets() if name.startswith("pong-") and name != "pong-all"]
HAS_GPU = bool(Placement().usable(os.environ.get("CUDA_VISIBLE_DEVICES")))


def parser_of(description: str | None, parts: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    return parser


def choose(description: str | None, parts: Collection[str]) -> list[str]:
    return parser_of(description, parts).parse_args().only


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def seconds_per_call(work: Callable[[], object], seconds: float) -> float:
    """The mean of as many calls as fit into `seconds`."""
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        work()
        calls += 1
    return (time.perf_counter() - began) / calls


def preset(name: str, **overrides: object) -> RunConfig:
    """As the daemon would run it here."""
    return Placement().prepare([name], overrides, ".", os.environ.get("CUDA_VISIBLE_DEVICES"))[0]


def command(*words: object) -> str:
    line = [str(BIN / str(words[0])), *map(str, words[1:])]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(line)}: {done.stderr}")
    return done.stdout


def smartpong(*words: object) -> Any:
    return json.loads(command("smartpong", *words, "--json"))


def train(config: str, *overrides: str) -> dict[str, Any]:
    return smartpong("show", command("smartpong", "train", config, *overrides, "--wait").strip())


@contextlib.contextmanager
def scratch_home(cold: bool = False) -> Iterator[Path]:
    """`cold` also gives it an empty compile cache. torch keeps its precompiled headers in the temp folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        empty = {"TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": cache} if cold else {}
        with mock.patch.dict(os.environ, empty, SMARTPONG_HOME=folder):
            try:
                yield Path(folder)
            finally:
                command("smartpong-daemon", "stop")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, for docs/benchmarks.md."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


class Terminal:
    """A program in a pseudo-terminal, whose output is read as fast as it comes."""

    def __init__(self, *line: object, columns: int = 120, rows: int = 40) -> None:
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.output, self.arrived, self.started = bytearray(), threading.Condition(), time.perf_counter()
        environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.process = psutil.Popen(list(map(str, line)), stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(self.ours, 1 << 16):
                with self.arrived:
                    self.output += data
                    self.arrived.notify_all()

    def seconds_until(self, pattern: str, keys: str = "") -> float:
        """From the keys, or with none from the program's start, until the output has `pattern`."""
        began, seen = (time.perf_counter(), len(self.output)) if keys else (self.started, 0)
        os.write(self.ours, keys.encode())
        with self.arrived:
            if not self.arrived.wait_for(lambda: re.search(pattern, self.output[seen:].decode(errors="ignore")), 120):
                raise RuntimeError(f"{pattern!r} never appeared")
        return time.perf_counter() - began

    def load(self, seconds: float) -> tuple[float, float]:
        """The share of a core, and the bytes a second, over the next `seconds`."""
        cpu, size = sum(self.process.cpu_times()[:2]), len(self.output)
        time.sleep(seconds)
        return (sum(self.process.cpu_times()[:2]) - cpu) / seconds, (len(self.output) - size) / seconds

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.ours)
