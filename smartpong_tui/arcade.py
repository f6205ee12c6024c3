"""`smartpong play` in a terminal."""

import time
from collections import deque

from textual import events
from textual.app import App, ComposeResult
from textual.timer import Timer

from smartpong.core.playable import KEYS, Playable, caption, next_speed
from smartpong.core.scene import Scene
from smartpong_tui import court, picture
from smartpong_tui.cells import Cells
from smartpong_tui.widgets.base import Canvas

HOLD_SECONDS = 0.12  # a terminal sends no key-up, so a key counts as held until its repeat should have come
SPEED_KEYS = {"minus": -1, "plus": 1, "equals_sign": 1}
MUTED = "#808080"


class Arcade(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [("q,escape,ctrl+c", "quit", "Leave")]

    def __init__(self, match: Playable, speed: float = 1, *, ascii_only: bool = False) -> None:
        super().__init__()
        self.match = match
        self.speed = speed
        self.plain = ascii_only or self.no_color
        self.waiting = True
        self.pressed: deque[str] = deque(maxlen=2)  # so that two quick turns both count
        self.held = ""
        self.held_at = 0.0
        self.earlier: deque[Scene] = deque(maxlen=3)
        self.timer: Timer | None = None

    def compose(self) -> ComposeResult:
        self.canvas = Canvas()
        self.canvas.styles.height = "1fr"
        yield self.canvas

    def on_mount(self) -> None:
        self._set_speed(self.speed)

    def _set_speed(self, speed: float) -> None:
        if self.timer:
            self.timer.stop()
        self.speed = speed
        self.timer = self.set_interval(1 / (self.match.speed * speed), self._tick)

    def on_key(self, event: events.Key) -> None:
        if event.key == "p":
            self.waiting = not self.waiting
        elif event.key in SPEED_KEYS:
            self._set_speed(next_speed(self.speed, SPEED_KEYS[event.key]))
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
            self.earlier.append(self.match.scene())
            self.match.play([self.held])
        width, height = self.canvas.size
        if width and height > 4:
            cells = Cells(width, height)
            game = self._draw_game(width, height - 1)
            cells.paste((width - game.width) // 2, (height - 1 - game.height) // 2, game)
            text = caption(self.match, self.waiting, self.speed)
            cells.write((width - len(text)) // 2, height - 1, text)
            self.canvas.present(cells)

    def _draw_game(self, width: int, height: int) -> Cells:
        scene = self.match.scene()
        if not self.match.players:
            return picture.draw(scene, *picture.fit(scene, width, height), self.plain)
        size = court.fit(scene, width, height)
        cells = court.draw(scene, self.earlier, self.match.players, *size, court.Style(MUTED, self.plain))
        if self.match.countdown and not (self.waiting or self.match.over):
            text = f" Serve in {self.match.countdown} "
            cells.write((cells.width - len(text)) // 2, cells.height // 3, text)
        return cells
