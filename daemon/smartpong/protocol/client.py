"""A blocking client of the daemon."""

import copy
import json
import os
import socket
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

from smartpong.core import caller
from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.core.status import ACTIVE, Status
from smartpong.core.user_code import reference_to
from smartpong.protocol import requests
from smartpong.protocol.answers import RunDetails, RunRow
from smartpong.protocol.requests import Request
from smartpong.protocol.wire import MAX_REQUEST_BYTES, PROTOCOL, Message, encode, peer_of, read_address

TIMEOUT = 300  # seconds: pausing a run waits for its checkpoint
POLL = 0.1

Config = str | os.PathLike[str] | Mapping[str, Any]


def dial(home: Home) -> socket.socket:
    address = read_address(home)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    try:
        connection.connect(address["socket"] if address else "")
        # Someone else may have taken over the path of a daemon that died.
        if peer_of(connection).uid == os.getuid():
            return connection
    except OSError:
        pass
    connection.close()
    raise NoDaemon(f"No daemon is running for {home.path}. Start one with `smartpong-daemon start`.")


def from_caller[A](request: Request[A]) -> Request[A]:
    """The request with this process's folder, environment and GPUs, if it takes them."""
    request = copy.copy(request)
    if isinstance(request, requests.Train | requests.StartSweep | requests.Fork | requests.Resume):
        request.folder = str(Path.cwd())
        request.environment = caller.of_this_process()
    if isinstance(request, requests.Train | requests.StartSweep):
        request.gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    return request


def _by_name(value: Any) -> Any:
    """A Python caller may pass a class in place of its `module:Class`, and a range of seeds."""
    if isinstance(value, range):
        return list(value[:MAX_REQUEST_BYTES])
    if isinstance(value, Mapping):
        return {key: _by_name(item) for key, item in value.items()}
    return reference_to(value) if isinstance(value, type) else value


def train_request(config: Config, overrides: Mapping[str, Any], paused: bool = False) -> requests.Train:
    source = _by_name(config) if isinstance(config, Mapping) else os.fspath(config)
    return requests.Train([source], _by_name(overrides), paused=paused)


def is_settled(run: RunRow) -> bool:
    """A run that the user paused may still be resumed, so only one that a fault paused is not waited for."""
    return run["status"] not in ACTIVE and (run["status"] != Status.PAUSED or bool(run["error"]))


class Conversation:
    """Requests and answers over any pair of byte streams."""

    def __init__(self, reader: BinaryIO, writer: BinaryIO) -> None:
        self.reader = reader
        self.writer = writer
        try:
            self.greeting = self.ask(requests.Hello(PROTOCOL))
        except SmartPongError:
            self.close()
            raise

    def ask[A](self, request: Request[A]) -> A:
        return cast(A, self.request(request.op, **vars(request)))

    def request(self, op: str, **arguments: Any) -> Message:
        """Any request, as docs/protocol.md has it."""
        line = encode({"op": op, **arguments})
        if len(line) > MAX_REQUEST_BYTES:
            raise SmartPongError(f"The request is over the limit of {MAX_REQUEST_BYTES:,} bytes.")
        try:
            self.writer.write(line)
            self.writer.flush()
            answer = json.loads(self.reader.readline())
        except (OSError, ValueError):
            raise NoDaemon("The daemon went away. `smartpong-daemon start` resumes its runs.") from None
        if not answer.pop("ok"):
            raise SmartPongError(answer["error"])
        return answer

    def close(self) -> None:
        for stream in (self.writer, self.reader):
            try:
                stream.close()
            except OSError:
                continue

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Client(Conversation):
    """Talks to the daemon of `home` (by default $SMARTPONG_HOME). Runs are named as in the commands."""

    def __init__(self, home: Home | str | os.PathLike[str] | None = None) -> None:
        with dial(home if isinstance(home, Home) else Home(home)) as connection:
            super().__init__(cast(BinaryIO, connection.makefile("rb")), cast(BinaryIO, connection.makefile("wb")))

    def train(self, config: Config, *, paused: bool = False, **overrides: Any) -> list[str]:
        """Queues a preset, a file or a dict, and returns the new runs' ids."""
        return self.ask(from_caller(train_request(config, overrides, paused)))["runs"]

    def ls(self) -> list[RunRow]:
        return self.ask(requests.ListRuns())["runs"]

    def show(self, run: str) -> RunDetails:
        return self.ask(requests.ShowRun(run))

    def set(self, run: str, *, at: int | None = None, **values: Any) -> int:
        """Edits live parameters, and returns the step from which the edit holds."""
        return self.ask(requests.SetValues(run, values, at))["step"]

    def fork(self, run: str, *, step: int | None = None, trust: bool = False, **overrides: Any) -> str:
        return self.ask(from_caller(requests.Fork(run, _by_name(overrides), step, trust=trust)))["run"]

    def annotate(
        self, run: str, *, name: str | None = None, tags: list[str] | None = None, note: str | None = None
    ) -> None:
        """Replaces a run's name, its tags or its note."""
        self.ask(requests.Annotate(run, name, tags, note))

    def pause(self, *runs: str) -> None:
        self.ask(requests.Pause(list(runs)))

    def resume(self, *runs: str, trust: bool = False, **values: Any) -> None:
        self.ask(from_caller(requests.Resume(list(runs), values, trust=trust)))

    def stop(self, *runs: str) -> None:
        self.ask(requests.Stop(list(runs)))

    def rm(self, *runs: str) -> None:
        self.ask(requests.Remove(list(runs)))

    def wait(self, *runs: str, watch: Callable[[RunRow], None] = lambda run: None) -> list[RunRow]:
        """Returns the runs' rows once each has ended, or a fault has paused it. `watch` sees every change.

        For a sweep, it also waits for the trials that are made meanwhile.
        """
        listing = self.ask(requests.ListRuns(runs=list(runs)))
        rows = {row["run_id"]: row for row in listing["runs"]}
        sweeps = {row["group"] for row in rows.values() if row["sweep"] and {row["group"], row["sweep"]} & {*runs}}
        while True:
            for run_id in listing["removed"]:
                if run_id in rows:
                    raise SmartPongError(f"Run {run_id} was removed.")
            for row in listing["runs"]:
                if row["run_id"] in rows or row["group"] in sweeps:
                    rows[row["run_id"]] = row
                    watch(row)
            if all(map(is_settled, rows.values())):
                return list(rows.values())
            time.sleep(POLL)
            listing = self.ask(requests.ListRuns(since=listing["version"]))
