"""A blocking client of the daemon."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.core.status import ACTIVE, Status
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


def train_request(configs: Iterable[Config], overrides: Mapping[str, Any]) -> Message:
    """The caller's folder and GPUs travel with it."""
    return {
        "configs": [dict(config) if isinstance(config, Mapping) else os.fspath(config) for config in configs],
        "overrides": dict(overrides),
        "folder": str(Path.cwd()),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }


def is_settled(run: Message) -> bool:
    """A run that the user paused may still be resumed, so only one that a fault paused is not waited for."""
    return run["status"] not in ACTIVE and (run["status"] != Status.PAUSED or bool(run["error"]))


class Conversation:
    """Requests and answers over any pair of byte streams."""

    def __init__(self, reader: BinaryIO, writer: BinaryIO) -> None:
        self.reader, self.writer = reader, writer
        try:
            self.greeting = self.request("hello", protocol=PROTOCOL)
        except SmartPongError:
            self.close()
            raise

    def request(self, op: str, **arguments: Any) -> Message:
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
    """Talks to the daemon of `home` (by default $SMARTPONG_HOME). Runs are named by id, id prefix or name."""

    def __init__(self, home: Home | str | os.PathLike[str] | None = None) -> None:
        with dial(home if isinstance(home, Home) else Home(home)) as connection:
            super().__init__(cast(BinaryIO, connection.makefile("rb")), cast(BinaryIO, connection.makefile("wb")))

    def train(self, config: Config, *, paused: bool = False, **overrides: Any) -> list[str]:
        """Queues a preset, a file or a dict, and returns the new runs' ids."""
        return self.request("train", **train_request([config], overrides), paused=paused)["runs"]

    def ls(self) -> list[Message]:
        return self.request("ls")["runs"]

    def show(self, run: str) -> Message:
        return self.request("show", run=run)

    def set(self, run: str, *, at: int | None = None, **values: Any) -> int:
        """Edits live parameters, and returns the step from which the edit holds."""
        return self.request("set", run=run, values=values, at=at)["step"]

    def fork(self, run: str, *, step: int | None = None, **overrides: Any) -> str:
        return self.request("fork", run=run, step=step, overrides=overrides, folder=Path.cwd())["run"]

    def pause(self, *runs: str) -> None:
        self.request("pause", runs=runs)

    def resume(self, *runs: str, **values: Any) -> None:
        self.request("resume", runs=runs, values=values, folder=Path.cwd())

    def stop(self, *runs: str) -> None:
        self.request("stop", runs=runs)

    def rm(self, *runs: str) -> None:
        self.request("rm", runs=runs)

    def wait(self, *runs: str, watch: Callable[[Message], None] = lambda run: None) -> list[Message]:
        """Returns the runs' rows once each has ended, or a fault has paused it. `watch` sees every change."""
        rows = {row["run_id"]: row for row in map(self.show, runs)}
        version = 0
        while True:
            changes = self.request("ls", since=version)
            version = changes["version"]
            for run_id in rows.keys() & changes["removed"]:
                raise SmartPongError(f"Run {run_id} was removed.")
            for row in changes["runs"]:
                if row["run_id"] in rows:
                    rows[row["run_id"]] = row
                    watch(row)
            if all(map(is_settled, rows.values())):
                return list(rows.values())
            time.sleep(POLL)
