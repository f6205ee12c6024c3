"""What is on a game's screen, said once for everything that draws it."""

import json
from typing import Any, NamedTuple, Self


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str  # "#rrggbb"


class Label(NamedTuple):
    """Text centred on (x, y)."""

    x: float
    y: float
    text: str
    colour: str


class Scene(NamedTuple):
    """Boxes, then labels, over a background. The origin is the top left corner."""

    width: int
    height: int
    aspect: float  # the picture's width over its height, since a game's pixels need not be square
    background: str
    boxes: list[Box]
    labels: list[Label]

    def to_json(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        fields["boxes"] = [Box(*box) for box in fields["boxes"]]
        fields["labels"] = [Label(*label) for label in fields["labels"]]
        return cls(**fields)


class Frame(NamedTuple):
    """One step of a replay."""

    frame: int  # counts the steps of the watched env
    scene: str  # a Scene as JSON
    action: int
    outputs: list[float]  # per action: its probability or its Q value
