"""What a Gymnasium game showed of itself when its run was queued."""

import math
from typing import Any, Literal

from smartpong.config.axis import Axis
from smartpong.config.base import Model


class Part(Model):
    """An array or an index in an observation."""

    path: tuple[str | int, ...] = ()  # the keys that lead to it, through dicts and tuples
    in_tuple: tuple[bool, ...] = ()  # for each of those keys
    shape: tuple[int, ...]
    # If its values are indexes, which a network sees one-hot: how many each has, and its first.
    counts: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        """Its values in the network's input."""
        return sum(self.counts) if self.counts else self.size

    @property
    def name(self) -> str:
        return name_of(self.path)


def name_of(path: tuple[object, ...]) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


class EnvFacts(Model):
    kind: Literal["numbers", "index", "image", "atari"]
    shape: tuple[int, ...]  # of the network's input. For an image, (channels, height, width); for Atari, its RAM
    parts: tuple[Part, ...] = ()
    left_out: tuple[str, ...] = ()  # the names of the parts that are no fixed set of numbers
    axes: dict[str, Axis] = {}  # for a Q table
    image_axes: tuple[int, ...] = ()  # an image's axes, ordered so that its height and width come last
    is_bytes: bool = False  # of an image
    brightest: float = 1  # likewise
    actions: tuple[str, ...]
    first_action: int = 0
    can_draw: bool = False
    has_action_mask: bool = False
    steps_per_second: float
    varying_frameskip: bool = False
    screen: tuple[int, int] = (210, 160)  # of an Atari game
    # Set for a run of SmartPong 0.4.0 or earlier: its parts were not recorded, and `max_steps` could only shorten.
    is_flattened: bool = False
    keeps_own_limit: bool = False


def as_picture(facts: dict[str, Any]) -> dict[str, Any]:
    """For a CNN, a lone table of numbers is an image with one channel."""
    parts = [Part.model_validate(part) for part in facts["parts"]]
    if facts["kind"] != "numbers" or len(parts) != 1 or len(parts[0].shape) != 2 or parts[0].counts:
        return facts
    return facts | {"kind": "image", "shape": (1, *parts[0].shape), "image_axes": (0, 1)}
