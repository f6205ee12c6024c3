"""The worker's end of its line to the supervisor. A thread listens, so answers do not wait for training."""

import os
import queue
import socket
import threading
from collections.abc import Callable

from smartpong.core.scene import Frame
from smartpong.protocol import worker_messages as messages


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.jobs: queue.SimpleQueue[messages.Job] = queue.SimpleQueue()
        self.halted = threading.Event()
        self.woken = threading.Event()  # set by anything that should end a wait for the pace
        self.clip: Callable[[], list[Frame]] = list
        self._sending = threading.Lock()
        self._changes = threading.Condition()
        self._held = False
        self._next_step = 0
        self._edits: messages.Edits | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: messages.FromWorker) -> None:
        with self._sending:
            try:
                self.connection.sendall(messages.to_line(message))
            except OSError:
                os._exit(0)

    def note(self, text: str) -> None:
        """Goes into the run's log and its events."""
        print(text, flush=True)
        self.send(messages.Note(text))

    def claim(self, upto: int) -> messages.Edits | None:
        """Announces that the steps before `upto` are under way, and returns the edits if they have changed.

        It waits while the supervisor writes an edit, so no step is trained with values that are not on disk.
        """
        with self._changes:
            self._changes.wait_for(lambda: not self._held)
            self._next_step = upto
            edits = self._edits
            self._edits = None
            return edits

    def _listen(self) -> None:
        try:
            for line in self.connection.makefile("rb"):
                self._handle(messages.from_line(line))
        finally:
            # With no supervisor, nobody may write the run: the next daemon goes on from the last checkpoint.
            os._exit(0)

    def _handle(self, message: messages.ToWorker) -> None:
        if isinstance(message, messages.SendClip):
            try:
                frames = self.clip()
            except Exception:  # a user's `scene`. Training meets the same error at its next replay, and reports it
                frames = []
            self.send(messages.Answer(message.question, frames=frames))
            return
        with self._changes:
            match message:
                case messages.Job():
                    self.halted.clear()
                    self._next_step = message.step
                    self._edits = None
                    self.jobs.put(message)
                case messages.Hold():
                    self._held = True
                    self.send(messages.Answer(message.question, step=self._next_step))
                case messages.Release():
                    self._held = False
                    self._edits = message.edits
                    self._changes.notify_all()
                case messages.Halt():
                    self.halted.set()
        self.woken.set()
