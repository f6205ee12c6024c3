"""The supervisor's handle on a worker."""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil

from smartpong.core.errors import SmartPongError
from smartpong.protocol.wire import Message, encode
from smartpong.service.gpus import Gpu

MAX_MESSAGE_BYTES = 1 << 28
ANSWER_SECONDS = 20
IDLE_CPU_SECONDS = 0.05
# glibc returns large blocks to the system at once, and faulting them in again costs a quarter of a CPU run's time.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class Seat(NamedTuple):
    """What a running run takes."""

    threads: int
    gpu: Gpu | None
    share: int = 0  # of the GPU's time: see Placement.share
    memory: int = 0  # of the GPU's
    allocated: bool = False  # whether that memory shows as used yet


class Worker(ABC):
    pid: int | None = None

    def __init__(self, seat: Seat, hear: Callable[["Worker", Message], None]) -> None:
        """`hear` gets each message, and last of all {"op": "exited"}."""
        self.seat, self.hear = seat, hear
        self.heard = time.monotonic()
        self.outbox: asyncio.Queue[Message] = asyncio.Queue()
        self._questions: dict[int, asyncio.Future[Message | None]] = {}
        self._ids = itertools.count()
        self.task = asyncio.create_task(self._live())

    @abstractmethod
    async def converse(self) -> int:
        """Sends what is in `outbox`, and gives what comes back to `route`. Returns the exit status."""

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def stalled_for(self) -> float:
        """Seconds in which it has neither spoken nor computed."""

    def fits(self, seat: Seat) -> bool:
        return seat.gpu == self.seat.gpu

    def send(self, op: str, **fields: Any) -> None:
        self.outbox.put_nowait({"op": op, **fields})

    async def ask(self, op: str, seconds: float = ANSWER_SECONDS) -> Message | None:
        """The worker's answer, or None if it exits first."""
        question = next(self._ids)
        self._questions[question] = asyncio.get_running_loop().create_future()
        self.send(op, id=question)
        try:
            return await asyncio.wait_for(self._questions[question], seconds)
        except TimeoutError:
            raise SmartPongError("The run's worker does not answer, so nothing was changed. Try again.") from None
        finally:
            del self._questions[question]

    def route(self, message: Message) -> None:
        self.heard = time.monotonic()
        if message["op"] != "answer":
            self.hear(self, message)
        elif (future := self._questions.get(message["to"])) and not future.done():
            future.set_result(message)

    async def _live(self) -> None:
        code = 1
        try:
            code = await self.converse()
        finally:
            self.kill()
            self.hear(self, {"op": "exited", "code": code})
            for future in self._questions.values():
                if not future.done():
                    future.set_result(None)


class LocalWorker(Worker):
    """A fresh interpreter, never a fork, that sees one GPU or none."""

    pid: int

    def __init__(self, seat: Seat, hear: Callable[[Worker, Message], None]) -> None:
        self.connection, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "smartpong.worker", str(theirs.fileno())],
                env=KEEP_MEMORY | os.environ | {"CUDA_VISIBLE_DEVICES": seat.gpu.uuid if seat.gpu else ""},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C on a foreground daemon must reach only the supervisor
            )
        self.pid, self.cpu_seconds = self.process.pid, 0.0
        super().__init__(seat, hear)

    def kill(self) -> None:
        """Only the worker: a compiler that it started must finish its file, or the cache would be left broken."""
        self.process.kill()

    def stalled_for(self) -> float:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            used = sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))
            if abs(used - self.cpu_seconds) > IDLE_CPU_SECONDS:
                self.heard = time.monotonic()
            self.cpu_seconds = used
        return time.monotonic() - self.heard

    async def converse(self) -> int:
        reader, writer = await asyncio.open_unix_connection(sock=self.connection, limit=MAX_MESSAGE_BYTES)
        speaking = asyncio.create_task(self._speak(writer))
        try:
            with contextlib.suppress(ConnectionError):
                while (line := await reader.readline()).endswith(b"\n"):
                    self.route(json.loads(line))
        finally:
            speaking.cancel()
            writer.close()
            self.kill()
        return await asyncio.to_thread(self.process.wait)

    async def _speak(self, writer: asyncio.StreamWriter) -> None:
        while True:
            writer.write(encode(await self.outbox.get()))
