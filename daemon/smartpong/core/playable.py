"""A game that a person plays, as the terminal and the window see it."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from smartpong.core.scene import Scene

KEYS = {"up": "up", "w": "up", "down": "down", "s": "down", "left": "left", "a": "left", "right": "right", "d": "right"}
KEYS["space"] = "fire"
SPEEDS = (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2)  # times the game's own


class Players(NamedTuple):
    """Of a game with two sides."""

    left: str
    right: str
    yours: int | None = None  # the side that a person plays


class Playable(Protocol):
    speed: float  # steps a second
    over: bool
    score: float
    players: Players | None

    @property
    def countdown(self) -> int:
        """To the serve, or 0 in a rally."""

    def play(self, keys: Collection[str]) -> None: ...

    def scene(self) -> Scene: ...


def next_speed(speed: float, direction: int) -> float:
    if direction > 0:
        return next((one for one in SPEEDS if one > speed), speed)
    return next((one for one in reversed(SPEEDS) if one < speed), speed)


def caption(match: Playable, waiting: bool, speed: float) -> str:
    if match.over:
        return f"Game over, score {match.score + 0:g}. Enter plays again, q leaves."
    speed_keys = f"- and + set the speed (x{speed:g})"
    if waiting:
        return f"Paused. Arrows or WASD start. {speed_keys}, q leaves."
    return f"{speed_keys}, p pauses, q leaves."
