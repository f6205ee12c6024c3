"""The supervisor's handle on a worker."""

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import psutil

from smartpong.core.caller import Variables
from smartpong.core.errors import SmartPongError
from smartpong.protocol.worker_messages import Answer, Exited, FromWorker, Hold, SendClip, ToWorker, from_line, to_line
from smartpong.service.gpus import Gpu

MAX_MESSAGE_BYTES = 1 << 28
ANSWER_SECONDS = 20
IDLE_CPU_SECONDS = 0.05
ENVIRONMENT = {
    # glibc returns large blocks to the system at once, and faulting them in again costs a quarter of a CPU run's time.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    # OpenMP's threads spin while they wait for each other, which on a busy machine keeps the late one off its core.
    "GOMP_SPINCOUNT": "2000",
}


class Allocation(NamedTuple):
    """What a running run takes."""

    threads: int
    gpu: Gpu | None
    gpu_time: int = 0  # see Placement.gpu_time
    memory: int = 0  # of the GPU's
    allocated: bool = False  # whether that memory shows as used yet


Listener = Callable[["Worker", FromWorker], None]


class Worker(ABC):
    pid: int | None = None

    def __init__(self, allocation: Allocation, on_message: Listener) -> None:
        """`on_message` gets each message, and last of all `Exited`."""
        self.allocation = allocation
        self.on_message = on_message
        self.heard = time.monotonic()
        self.outbox: asyncio.Queue[ToWorker] = asyncio.Queue()
        self._questions: dict[int, asyncio.Future[Answer | None]] = {}
        self._ids = itertools.count()
        self.task = asyncio.create_task(self._live())

    @abstractmethod
    async def relay(self) -> int:
        """Sends what is in `outbox`, and gives what comes back to `route`. Returns the exit status."""

    @abstractmethod
    def kill(self) -> None: ...

    def kill_with_children(self) -> None:
        """For a game that hangs, and so cannot end the processes that it has started."""
        self.kill()

    @abstractmethod
    def stalled_for(self) -> float:
        """Seconds in which it has neither spoken nor computed."""

    def fits(self, allocation: Allocation) -> bool:
        return allocation.gpu == self.allocation.gpu

    def send(self, message: ToWorker) -> None:
        self.outbox.put_nowait(message)

    async def ask(self, message: Hold | SendClip, seconds: float = ANSWER_SECONDS) -> Answer | None:
        """The worker's answer, or None if it exits first."""
        question = next(self._ids)
        self._questions[question] = asyncio.get_running_loop().create_future()
        message.question = question
        self.send(message)
        try:
            return await asyncio.wait_for(self._questions[question], seconds)
        except TimeoutError:
            raise SmartPongError("The run's worker does not answer, so nothing was changed. Try again.") from None
        finally:
            del self._questions[question]

    def route(self, message: FromWorker) -> None:
        self.heard = time.monotonic()
        if not isinstance(message, Answer):
            self.on_message(self, message)
        elif message.question in self._questions and not self._questions[message.question].done():
            self._questions[message.question].set_result(message)

    async def _live(self) -> None:
        code = 1
        try:
            code = await self.relay()
        finally:
            self.kill()
            self.on_message(self, Exited(code))
            for future in self._questions.values():
                if not future.done():
                    future.set_result(None)


class LocalWorker(Worker):
    """A fresh interpreter, never a fork, that sees one GPU or none."""

    pid: int

    def __init__(self, allocation: Allocation, on_message: Listener, variables: Variables | None = None) -> None:
        gpu = {"CUDA_VISIBLE_DEVICES": allocation.gpu.uuid if allocation.gpu else ""}
        self.connection, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "smartpong.worker", str(theirs.fileno())],
                env=ENVIRONMENT | (variables or dict(os.environ)) | gpu,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C on a foreground daemon must reach only the supervisor
            )
        self.pid = self.process.pid
        self.cpu_seconds = 0.0
        super().__init__(allocation, on_message)

    def kill(self) -> None:
        """Only the worker: a compiler that it started must finish its file, or the cache would be left broken."""
        self.process.kill()

    def kill_with_children(self) -> None:
        children = []
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(self.pid).children(recursive=True)
        self.kill()
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()

    def stalled_for(self) -> float:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            used = sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))
            if abs(used - self.cpu_seconds) > IDLE_CPU_SECONDS:
                self.heard = time.monotonic()
            self.cpu_seconds = used
        return time.monotonic() - self.heard

    async def relay(self) -> int:
        reader, writer = await asyncio.open_unix_connection(sock=self.connection, limit=MAX_MESSAGE_BYTES)
        sending = asyncio.create_task(self._send_outbox(writer))
        try:
            with contextlib.suppress(ConnectionError):
                while (line := await reader.readline()).endswith(b"\n"):
                    self.route(from_line(line))
        finally:
            sending.cancel()
            writer.close()
            self.kill()
        return await asyncio.to_thread(self.process.wait)

    async def _send_outbox(self, writer: asyncio.StreamWriter) -> None:
        while True:
            writer.write(to_line(await self.outbox.get()))
