"""Requests from the interface, answered on a thread so that no key waits for a socket or a file."""

import asyncio
import queue
import threading
import time
from concurrent.futures import Future
from typing import Any

from smartpong.access.home_client import Source
from smartpong.protocol.requests import Request

STUCK_SECONDS = 4


class Feed:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.waiting: queue.SimpleQueue[tuple[Future[Any], Request[Any]]] = queue.SimpleQueue()
        self.busy_since: float | None = None
        # A daemon thread, unlike an executor's, cannot keep `q` waiting for a stalled answer.
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def stuck(self) -> bool:
        since = self.busy_since
        return since is not None and time.monotonic() - since > STUCK_SECONDS

    def send[A](self, request: Request[A]) -> Future[A]:
        future: Future[A] = Future()
        self.waiting.put((future, request))
        return future

    async def ask[A](self, request: Request[A]) -> A:
        return await asyncio.wrap_future(self.send(request))

    def _work(self) -> None:
        while True:
            future, request = self.waiting.get()
            if future.set_running_or_notify_cancel():
                self.busy_since = time.monotonic()
                try:
                    future.set_result(self.source.ask(request))
                except Exception as error:
                    future.set_exception(error)
                self.busy_since = None
