"""What is on a game's screen, said once for everything that draws it."""

import base64
import json
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    import numpy as np


LIVE_FRAMES = 90  # a run plays far faster than it can be watched, so live play jumps ahead after this many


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
    """Boxes, then labels, over a background. The origin is the top left corner.

    The last box is the one to watch, such as the ball, and ASCII draws it as an O.
    """

    width: int
    height: int
    aspect: float  # the picture's width over its height, since a game's pixels need not be square
    background: str
    boxes: list[Box]
    labels: list[Label]
    image: str = ""  # under the boxes: width x height RGB bytes, deflated and in base 64
    value: float | None = None  # in a replay: the agent's estimate of the return from here
    seen: tuple[int, int, str] | None = None  # likewise: the width, height and `image` of its own picture

    @classmethod
    def of_pixels(cls, rgb: bytes, width: int, height: int, aspect: float) -> Self:
        return cls(width, height, aspect, "#000000", [], [], base64.b64encode(zlib.compress(rgb, 1)).decode())

    def with_seen(self, rgb: "np.ndarray") -> Self:
        """(height, width, 3) bytes."""
        picture = self.of_pixels(rgb.tobytes(), rgb.shape[1], len(rgb), 1)
        return self._replace(seen=(picture.width, picture.height, picture.image))

    def as_seen(self) -> "Scene":
        """The agent's own picture, if it has one."""
        if not self.seen:
            return self
        width, height, image = self.seen
        return Scene(width, height, width / height, "#000000", [], [], image)

    def pixels(self) -> "np.ndarray | None":
        """(height, width, 3)"""
        import numpy as np

        rgb = zlib.decompress(base64.b64decode(self.image)) if self.image else None
        return np.frombuffer(rgb, np.uint8).reshape(self.height, self.width, 3) if rgb else None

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
    outputs: list[float | None]  # per action: its probability, or its Q value if it is legal
