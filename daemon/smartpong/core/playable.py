"""A game that a person plays, as the terminal and the window see it."""

from collections.abc import Collection
from typing import Protocol

from smartpong.core.scene import Scene

KEYS = {"up": "up", "w": "up", "down": "down", "s": "down", "left": "left", "a": "left", "right": "right", "d": "right"}
KEYS["space"] = "fire"


class Playable(Protocol):
    speed: float  # steps a second
    over: bool
    score: float

    def play(self, keys: Collection[str]) -> None: ...

    def scene(self) -> Scene: ...


def caption(match: Playable, waiting: bool) -> str:
    if match.over:
        return f"Game over, score {match.score + 0:g}. Enter plays again, q leaves."
    return "Arrows or WASD start and steer. p pauses, q leaves." if waiting else "p pauses, q leaves."
