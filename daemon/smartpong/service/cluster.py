"""Runs on a Ray cluster. Each node runs the usual worker on a scratch home, and its commits are sent back."""

import asyncio
import contextlib
import logging
import math
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import ray

from smartpong.config.run import RunConfig
from smartpong.core.caller import Variables
from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.home import Home
from smartpong.protocol import worker_messages as messages
from smartpong.service import gpus, torch_build
from smartpong.service.gpus import Gpu
from smartpong.service.placement import WHOLE_GPU, Placement
from smartpong.service.workers import ANSWER_SECONDS, Allocation, Listener, LocalWorker, Worker
from smartpong.store import shipping
from smartpong.store.archive import tail_of
from smartpong.store.shipping import Files

POLL_SECONDS = 2
FAREWELL_SECONDS = 5
UNKNOWN_MEMORY = 1 << 60  # Ray does not say how large a GPU is

log = logging.getLogger("smartpong")


class RelayedWorker(LocalWorker):
    def route(self, message: messages.FromWorker) -> None:
        """Answers go on to the daemon too, since it asked the questions."""
        self.heard = time.monotonic()
        self.on_message(self, message)


class Delivery(NamedTuple):
    message: messages.FromWorker | None = None
    files: Files = []  # that a commit has written
    log: str = ""  # the run's, when it has ended
    stalled_for: float = 0


class Node:
    """The Ray actor: it passes messages to and from a worker, with the files that they speak of."""

    async def start(self) -> int:
        self.home = Home(tempfile.mkdtemp(prefix="smartpong-"))
        self.run_id = ""
        self.inbox: asyncio.Queue[messages.FromWorker] = asyncio.Queue()
        given = gpus.visible(os.environ.get("CUDA_VISIBLE_DEVICES")) if ray.get_gpu_ids() else ()
        self.gpu_problem = torch_build.problem(given[0]) if given else "CUDA finds no GPU on its node."
        allocation = Allocation(1, None if self.gpu_problem else given[0])
        self.worker = RelayedWorker(allocation, lambda _, message: self.inbox.put_nowait(message))
        return self.worker.pid

    async def send(self, message: messages.ToWorker, files: Files) -> None:
        if isinstance(message, messages.Job):
            shutil.rmtree(self.home.path)
            self.run_id = message.run_id
            message.home = str(self.home.path)
            shipping.unload(self.home, self.run_id, files)
            self.shipped = shipping.identities(self.home, self.run_id)
            if message.on_gpu and self.gpu_problem:
                message.on_gpu = False
                self.inbox.put_nowait(messages.GpuUnusable(self.gpu_problem))
        self.worker.send(message)

    async def receive(self) -> Delivery:
        """With the worker's next message, if one comes soon."""
        try:
            message = await asyncio.wait_for(self.inbox.get(), POLL_SECONDS)
        except TimeoutError:
            return Delivery(stalled_for=self.worker.stalled_for())
        if isinstance(message, messages.Ended | messages.Exited) and self.run_id:
            return Delivery(message, log=tail_of(self.home.run_log(self.run_id)))
        if isinstance(message, messages.Committed):
            return Delivery(message, files=shipping.load(self.home, self.run_id, self.shipped))
        return Delivery(message)

    async def close(self) -> None:
        self.worker.kill()
        shutil.rmtree(self.home.path, ignore_errors=True)


class ClusterWorker(Worker):
    def __init__(self, allocation: Allocation, on_message: Listener, home: Home) -> None:
        self.home = home
        self.run_id = ""
        self.stalled = 0.0
        self.killed = asyncio.Event()
        self.disk = ThreadPoolExecutor(1)
        self.node: Any = (
            ray.remote(Node).options(num_cpus=allocation.threads, num_gpus=int(bool(allocation.gpu))).remote()
        )
        super().__init__(allocation, on_message)

    def fits(self, allocation: Allocation) -> bool:
        return (allocation.threads, bool(allocation.gpu)) == (self.allocation.threads, bool(self.allocation.gpu))

    def send(self, message: messages.ToWorker) -> None:
        if isinstance(message, messages.Job):
            self.first_step = message.step
        super().send(message)

    async def ask(
        self, message: messages.Hold | messages.SendClip, seconds: float = ANSWER_SECONDS
    ) -> messages.Answer | None:
        """While it waits for a node it has trained nothing, and will read the question before it does."""
        if self.pid is not None:
            return await super().ask(message, seconds)
        self.send(message)
        return messages.Answer(None, step=self.first_step)

    def kill(self) -> None:
        self.killed.set()

    def stalled_for(self) -> float:
        return self.stalled

    async def _on_disk[T](self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.disk, work, *arguments)

    async def relay(self) -> int:
        relay, killed = asyncio.create_task(self._pass_messages()), asyncio.create_task(self.killed.wait())
        await asyncio.wait([relay, killed], return_when=asyncio.FIRST_COMPLETED)
        relay.cancel()
        killed.cancel()
        with contextlib.suppress(ray.exceptions.RayError, TimeoutError):
            await asyncio.wait_for(self.node.close.remote(), FAREWELL_SECONDS if self.pid else 0)
        ray.kill(self.node)
        await asyncio.to_thread(self.disk.shutdown)  # the run must not change hands while its files are written
        try:
            return await relay
        except (asyncio.CancelledError, ray.exceptions.RayError) as error:
            if not self.killed.is_set():
                log.warning("%s has lost its node: %s", self.run_id, str(error)[:300])
            return -signal.SIGKILL

    async def _pass_messages(self) -> int:
        self.pid = await self.node.start.remote()  # Ray holds this until a node has room
        sending = asyncio.create_task(self._send_outbox())
        try:
            while not sending.done():
                delivery: Delivery = await self.node.receive.remote()
                message = delivery.message
                self.stalled = delivery.stalled_for
                try:
                    await self._on_disk(shipping.unload, self.home, self.run_id, delivery.files)
                    if delivery.log:
                        await self._on_disk(shipping.append_log, self.home, self.run_id, delivery.log)
                except DiskError as error:
                    self.kill()
                    message = messages.Ended("blocked", f"{error} Make room, then resume the run.")
                if isinstance(message, messages.Exited):
                    return message.code
                if message:
                    self.route(message)
            return await sending
        finally:
            sending.cancel()

    async def _send_outbox(self) -> int:
        while True:
            message = await self.outbox.get()
            files: Files = []
            if isinstance(message, messages.Job):
                self.run_id = message.run_id
                files, notes = await self._on_disk(shipping.last_checkpoint, self.home, self.run_id)
                for text in notes:
                    self.route(messages.Note(text))
            await self.node.send.remote(message, files)


class Cluster(Placement):
    """Runs take the cluster's cores and GPUs. Which node a run lands on is Ray's choice."""

    def __init__(self, address: str, max_runs: int | None) -> None:
        super().__init__(None, max_runs)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise SmartPongError(f"No Ray cluster answers at {address}: {str(error)[:200]}") from None
        self.refreshed = -math.inf
        self.refresh()

    def refresh(self) -> None:
        if time.monotonic() - self.refreshed > POLL_SECONDS:
            self.refreshed = time.monotonic()
            self.nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self.cores = max(1, int(sum(node.get("CPU", 0) for node in self.nodes)))

    def _cores_by_node(self, on_gpu: bool) -> list[int]:
        """Of the nodes that a run can land on. Ray takes a run's cores and its GPU from one node."""
        return [int(node.get("CPU", 0)) for node in self.nodes if node.get("GPU") or not on_gpu]

    def offered(self, callers_gpus: str | None) -> list[Gpu]:
        count = int(sum(node.get("GPU", 0) for node in self.nodes if node.get("CPU")))
        return [Gpu(number, f"ray-{number}", "", UNKNOWN_MEMORY) for number in range(count)]

    def problem(self, gpu: Gpu) -> str:
        """Each node looks at its own GPU when it gets a run."""
        return ""

    def check_room(self, config: RunConfig, choices: list[Gpu]) -> None:
        largest = max(self._cores_by_node(on_gpu=bool(choices)), default=0)
        if config.threads > largest:
            node, other_way = ("node with a GPU", ", or use device=cpu") if choices else ("node", "")
            raise SmartPongError(
                f"{config.name} takes {config.threads} cores, and the largest {node} has {largest}. "
                f"Lower threads{other_way}."
            )

    def cores_for(self, config: RunConfig, on_gpu: bool) -> int:
        return min(config.cores, max([1, *self._cores_by_node(on_gpu)]))

    def free_memory(self, gpu: Gpu) -> int:
        return gpu.memory

    def gpu_time(self, config: RunConfig, paced: bool) -> int:
        return WHOLE_GPU

    def spawn(
        self,
        allocation: Allocation,
        on_message: Listener,
        home: Home,
        spares: list[Worker],
        variables: Variables | None,
    ) -> Worker:
        """A node has its own environment."""
        while spares:  # none of them fits, and each holds resources that Ray would wait for
            spares.pop().kill()
        return ClusterWorker(allocation, on_message, home)
