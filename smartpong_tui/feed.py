"""Requests from the interface, answered on a thread so that no key waits for a socket or a file."""

import asyncio
import queue
import threading
import time
from concurrent.futures import Future
from typing import Any

from smartpong.access.door import Source
from smartpong.protocol.wire import Message

STUCK_SECONDS = 4


class Feed:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.waiting: queue.SimpleQueue[tuple[Future[Message], str, dict[str, Any]]] = queue.SimpleQueue()
        self.busy_since: float | None = None
        # A daemon thread, unlike an executor's, cannot keep `q` waiting for a stalled answer.
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def stuck(self) -> bool:
        since = self.busy_since
        return since is not None and time.monotonic() - since > STUCK_SECONDS

    def send(self, op: str, **arguments: Any) -> Future[Message]:
        future: Future[Message] = Future()
        self.waiting.put((future, op, arguments))
        return future

    async def ask(self, op: str, **arguments: Any) -> Message:
        return await asyncio.wrap_future(self.send(op, **arguments))

    def _work(self) -> None:
        while True:
            future, op, arguments = self.waiting.get()
            if future.set_running_or_notify_cancel():
                self.busy_since = time.monotonic()
                try:
                    future.set_result(self.source.request(op, **arguments))
                except Exception as error:
                    future.set_exception(error)
                self.busy_since = None
