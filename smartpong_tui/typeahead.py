"""Keys that arrive in one burst, as over a slow link.

Textual sends each key at once to whatever has the focus, though the key before it may be about to open a dialog.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.worker import Worker

POLL = 0.005
LONGEST_WAIT = 10  # seconds, after which the next key goes ahead anyway


async def _drain(node: MessagePump) -> None:
    """Until it has handled the messages that it has now, or is closed."""
    handled = asyncio.Event()
    if node.call_later(handled.set):
        while node.is_running and not handled.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(handled.wait(), POLL)


class Typeahead:
    """Hands on a key only when the one before it has had its effect."""

    def __init__(self, app: App[None], handle: Callable[[events.InputEvent], Awaitable[None]]) -> None:
        self.app = app
        self.handle = handle
        self.keys: deque[events.InputEvent] = deque()
        self.task: asyncio.Task[None] | None = None
        self.opening: Worker[None] | None = None  # it ends by opening a dialog

    @property
    def is_idle(self) -> bool:
        return self.task is None or self.task.done()

    def add(self, key: events.InputEvent) -> None:
        self.keys.append(key)
        if self.is_idle:
            self.task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self.keys and self.app.is_running:
            self.app.call_later(self.handle, self.keys.popleft())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._settle(), LONGEST_WAIT)

    async def _drain_to_the_top(self) -> None:
        """A message bubbles from the focus to the app."""
        stack = self.app.screen_stack
        focus = (stack[-1].focused or stack[-1]) if stack else self.app
        for node in focus.ancestors_with_self:
            await _drain(node)

    async def _settle(self) -> None:
        await _drain(self.app)
        for _ in range(2):  # the key, and then what its handler has posted
            await self._drain_to_the_top()
        while self.opening and not self.opening.is_finished:
            await asyncio.sleep(POLL)
        while self.app.is_running and (stack := self.app.screen_stack):
            screen = stack[-1]
            if screen.is_mounted and (screen.focused or not screen.AUTO_FOCUS):
                return
            await asyncio.sleep(POLL)
