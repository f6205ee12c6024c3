"""`smartpong play` in a terminal."""

import time
from collections import deque

from textual import events
from textual.app import App, ComposeResult

from smartpong.core.playable import KEYS, Playable, caption
from smartpong_tui import picture
from smartpong_tui.cells import Cells
from smartpong_tui.widgets.base import Canvas

HOLD_SECONDS = 0.12  # a terminal sends no key-up, so a key counts as held until its repeat should have come


class Arcade(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [("q,escape", "quit", "Leave")]

    def __init__(self, match: Playable, *, ascii_only: bool = False) -> None:
        super().__init__()
        self.match = match
        self.plain = ascii_only or self.no_color
        self.waiting = True
        self.pressed: deque[str] = deque(maxlen=2)  # so that two quick turns both count
        self.held = ""
        self.held_at = 0.0

    def compose(self) -> ComposeResult:
        self.canvas = Canvas()
        self.canvas.styles.height = "1fr"
        yield self.canvas

    def on_mount(self) -> None:
        self.set_interval(1 / self.match.speed, self._tick)

    def on_key(self, event: events.Key) -> None:
        if event.key == "p":
            self.waiting = not self.waiting
        elif event.key == "enter" and self.match.over:
            self.match.play(())
            self.waiting = True
        elif event.key in KEYS:
            if KEYS[event.key] not in self.pressed:
                self.pressed.append(KEYS[event.key])
            self.waiting = False
            self.held_at = time.monotonic()

    def _tick(self) -> None:
        if self.pressed:
            self.held = self.pressed.popleft()
        elif time.monotonic() - self.held_at > HOLD_SECONDS:
            self.held = ""
        if not self.waiting and not self.match.over:
            self.match.play([self.held])
        width, height = self.canvas.size
        scene = self.match.scene()
        if width and height > 2:
            cells = Cells(width, height)
            columns, rows = picture.fit(scene, width, height - 1)
            cells.paste(
                (width - columns) // 2, (height - 1 - rows) // 2, picture.draw(scene, columns, rows, self.plain)
            )
            text = caption(self.match, self.waiting)
            cells.write((width - len(text)) // 2, height - 1, text)
            self.canvas.present(cells)
