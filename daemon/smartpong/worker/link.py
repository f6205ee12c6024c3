"""The worker's end of its line to the supervisor. A thread listens, so answers do not wait for training."""

import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from smartpong.core.scene import Frame
from smartpong.protocol.wire import Message, encode


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.jobs: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.halted = threading.Event()
        self.nudged = threading.Event()  # set by anything that should end a wait for the pace
        self.clip: Callable[[], list[Frame]] = list
        self._sending = threading.Lock()
        self._gate = threading.Condition()
        self._held = False
        self._next_step = 0
        self._edits: list[Any] | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, op: str, **fields: Any) -> None:
        with self._sending:
            try:
                self.connection.sendall(encode({"op": op, **fields}))
            except OSError:
                os._exit(0)

    def note(self, text: str) -> None:
        """Goes into the run's log and its events."""
        print(text, flush=True)
        self.send("note", text=text)

    def claim(self, upto: int) -> list[Any] | None:
        """Announces that the steps before `upto` are under way, and returns the edits if they have changed.

        It waits while the supervisor writes an edit, so no step is trained with values that are not on disk.
        """
        with self._gate:
            self._gate.wait_for(lambda: not self._held)
            self._next_step = upto
            edits, self._edits = self._edits, None
            return edits

    def _listen(self) -> None:
        try:
            for line in self.connection.makefile("rb"):
                self._handle(json.loads(line))
        finally:
            # With no supervisor, nobody may write the run: the next daemon goes on from the last checkpoint.
            os._exit(0)

    def _handle(self, message: Message) -> None:
        op = message["op"]
        if op == "clip":
            self.send("answer", to=message["id"], frames=self.clip())
            return
        with self._gate:
            if op == "run":
                self.halted.clear()
                self._next_step, self._edits = message["step"], None
                self.jobs.put(message)
            elif op == "hold":
                self._held = True
                self.send("answer", to=message["id"], step=self._next_step)
            elif op == "release":
                self._held, self._edits = False, message["edits"]
                self._gate.notify_all()
            elif op == "halt":
                self.halted.set()
        self.nudged.set()
