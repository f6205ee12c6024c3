"""Gymnasium's spaces in SmartPong's terms. It needs no torch, so that probing a game is quick."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from smartpong.config.axis import Axis
from smartpong.config.games.facts import Part, name_of
from smartpong.core.errors import SmartPongError

MAX_ACTIONS = 256
MAX_VALUES = 1_000_000
MAX_INDEXES = 10_000
MAX_TABLE_AXES = 32
TABLE_BINS = 10  # of a value that is no whole number
LARGEST_EXACT = 2**24  # whole number, in float32
UNBOUNDED = 1e30

Space = gymnasium.Space[Any]
Path = tuple[Any, ...]


class Leaf(NamedTuple):
    space: Space
    path: Path = ()
    in_tuple: tuple[bool, ...] = ()


def _leaves(leaf: Leaf) -> Iterator[Leaf]:
    """In the order of gymnasium.spaces.flatten."""
    space, path, in_tuple = leaf
    if isinstance(space, Dict):
        for key, inner in space.spaces.items():
            yield from _leaves(Leaf(inner, (*path, key), (*in_tuple, False)))
    elif isinstance(space, Tuple):
        for place, inner in enumerate(space.spaces):
            yield from _leaves(Leaf(inner, (*path, place), (*in_tuple, True)))
    else:
        yield leaf


def _part(leaf: Leaf) -> Part | None:
    """None if it is no fixed set of numbers."""
    space, path, in_tuple = leaf
    if not all(isinstance(key, str | int) for key in path):
        return None
    if isinstance(space, Discrete):
        return Part(path=path, in_tuple=in_tuple, shape=(), counts=(int(space.n),), starts=(int(space.start),))
    if isinstance(space, MultiDiscrete):
        counts, starts = tuple(space.nvec.ravel().tolist()), tuple(space.start.ravel().tolist())
        return Part(path=path, in_tuple=in_tuple, shape=space.shape, counts=counts, starts=starts)
    if isinstance(space, Box | MultiBinary) and all(space.shape):
        return Part(path=path, in_tuple=in_tuple, shape=space.shape)
    return None


def value_at(observation: Any, path: Path) -> Any:
    try:
        return functools.reduce(operator.getitem, path, observation)
    except (LookupError, TypeError):
        raise SmartPongError(f"There is no {name_of(path)}, which the game's observation_space has.") from None


def same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """But for axes of size 1."""
    return first == second or [size for size in first if size != 1] == [size for size in second if size != 1]


def read_part(part: Part, observation: Any) -> np.ndarray:
    """Its values as a row."""
    given = value_at(observation, part.path) if part.path else observation
    try:
        values = np.asarray(given)
        if values.dtype.kind not in "biuf":
            values = values.astype(np.float64)
    except (ValueError, TypeError):
        raise SmartPongError(f"The {part.name} is {given!r:.80}, and not an array of numbers.") from None
    if not same_shape(values.shape, part.shape):
        raise SmartPongError(f"The {part.name} has shape {values.shape}, and the game's space has {part.shape}.")
    row = values.reshape(-1)
    for index, start, count in zip(row.tolist(), part.starts, part.counts, strict=True) if part.counts else ():
        if not start <= index < start + count or index != int(index):
            raise SmartPongError(f"The {part.name} has the index {index}, outside {start} to {start + count - 1}.")
    return row


def find_action_mask(env: gymnasium.Env[Any, Any], observation: Any, info: Any) -> Any:
    """Where Gymnasium, PettingZoo and Stable-Baselines3 each keep it. None if the game gives none."""
    for holder in (info, observation):
        if isinstance(holder, dict) and holder.get("action_mask") is not None:
            return holder["action_mask"]
    mask = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return mask() if callable(mask) else mask


def read_action_mask(mask: Any, actions: int) -> np.ndarray:
    """With no mask, or one that allows nothing, every action is legal."""
    legal = np.ones(actions, bool) if mask is None else np.asarray(mask).reshape(-1) != 0
    if len(legal) != actions:
        raise SmartPongError(
            f"The action_mask has {len(legal)} values, and the game has {actions} actions. Give a 0 or 1 for each, "
            "or set game.action_mask=false."
        )
    return legal if legal.any() else ~legal


def describe_actions(space: Space, game_id: str) -> dict[str, Any]:
    if not isinstance(space, Discrete):
        advice = " Try wrappers='[{id = \"DiscretizeAction\", bins = 5}]'." if isinstance(space, Box) else ""
        raise SmartPongError(
            f"{game_id} takes actions from {space}. SmartPong's learners choose one of a few, so they need Discrete."
            + advice
        )
    if space.n > MAX_ACTIONS:
        raise SmartPongError(f"{game_id} has {space.n} actions, and the limit is {MAX_ACTIONS}.")
    return {"actions": [str(space.start + action) for action in range(space.n)], "first_action": int(space.start)}


def _image_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Channels are first or last. Four axes are a stack of frames."""
    if len(shape) == 2:
        return 0, 1
    channels_last = shape[-1] <= 4 or (shape[-3] > 4 and shape[-1] < shape[-3])
    frame = (2, 0, 1) if channels_last else (0, 1, 2)
    return frame if len(shape) == 3 else (0, *(axis + 1 for axis in frame))


def _describe_image(part: Part, space: Space, seen: np.ndarray) -> dict[str, Any] | None:
    is_bytes = space.dtype == np.uint8 and seen.dtype.kind in "iu" and 0 <= seen.min() <= seen.max() <= 255
    if not isinstance(space, Box) or not (len(part.shape) in (3, 4) or (len(part.shape) == 2 and is_bytes)):
        return None
    axes = _image_axes(part.shape)
    height, width = (part.shape[axis] for axis in axes[-2:])
    facts = {"kind": "image", "shape": (part.size // height // width, height, width), "image_axes": axes}
    return facts | {"is_bytes": bool(is_bytes), "brightest": max(1, int(space.high.max())) if is_bytes else 1}


def _box_axes(column: int, space: Box | MultiBinary, seen: np.ndarray) -> list[Axis] | None:
    """Whole numbers get a bin each. So do floats that were always whole, unless equal bins are finer."""
    lows = space.low.ravel().tolist() if isinstance(space, Box) else [0] * seen.shape[1]
    highs = space.high.ravel().tolist() if isinstance(space, Box) else [1] * seen.shape[1]
    is_float = space.dtype is not None and space.dtype.kind == "f"
    axes = []
    for place, (low, high, values) in enumerate(zip(lows, highs, seen.T, strict=True), column):
        is_whole = not is_float or (not (values % 1).any() and (values.std() > 0 or high - low >= TABLE_BINS))
        if max(abs(low), abs(high)) >= (LARGEST_EXACT if is_whole else UNBOUNDED):
            return None
        if is_whole and low % 1 == high % 1 == 0:
            axes.append(Axis(place, low - 0.5, high + 0.5, int(high - low) + 1))
        else:
            axes.append(Axis(place, low, high, TABLE_BINS if low < high else 1))
    return axes


def _table_axes(parts: list[Part], spaces: list[Any], seen: list[np.ndarray]) -> dict[str, Axis]:
    """Empty if there are too many values, or one is unbounded."""
    if sum(part.size for part in parts) > MAX_TABLE_AXES:
        return {}
    axes: list[Axis] = []
    column = 0
    for part, space, values in zip(parts, spaces, seen, strict=True):
        for count in part.counts:
            axes.append(Axis(column, -0.5, count - 0.5, count, width=count))
            column += count
        if not part.counts:
            own = _box_axes(column, space, values)
            if own is None:
                return {}
            axes += own
            column += part.size
    return {f"value_{number}": axis for number, axis in enumerate(axes)}


def describe_observations(space: Space, observations: Sequence[Any], game_id: str) -> dict[str, Any]:
    """Refuses `observations`, which the game has given, if they do not fit the space."""
    parts = []
    spaces = []
    left_out = {}
    for leaf in _leaves(Leaf(space)):
        if part := _part(leaf):
            parts.append(part)
            spaces.append(leaf.space)
        else:
            left_out[name_of(leaf.path)] = type(leaf.space).__name__
    if not parts:
        found = ", ".join(f"its {name} is a {kind}" for name, kind in left_out.items()) or "its observation is empty"
        raise SmartPongError(f"{game_id} shows no fixed set of numbers: {found}. Add a wrapper that makes one.")
    width = sum(part.width for part in parts)
    indexes = sum(len(part.counts) for part in parts)
    if width > MAX_VALUES or indexes > MAX_INDEXES:
        raise SmartPongError(
            f"The observation of {game_id} is {width:,} numbers, from {indexes:,} indexes. The limits are "
            f"{MAX_VALUES:,} and {MAX_INDEXES:,}."
        )

    seen = [np.stack([read_part(part, observation) for observation in observations]) for part in parts]
    for part, values in zip(parts, seen, strict=True):
        if not np.isfinite(values).all():
            raise SmartPongError(f"The {part.name} of {game_id} is NaN or infinite.")
    facts: dict[str, Any] = {"kind": "numbers", "shape": (width,), "parts": parts, "left_out": list(left_out)}
    if isinstance(space, Discrete):
        return facts | {"kind": "index", "axes": {"index": Axis(0, -0.5, width - 0.5, width)}}
    image = _describe_image(parts[0], spaces[0], seen[0]) if len(parts) == 1 else None
    axes = _table_axes(parts, spaces, seen)
    if image and axes:  # it is stored with its channels first
        columns = np.arange(width).reshape(parts[0].shape).transpose(image["image_axes"]).ravel().argsort().tolist()
        axes = {name: axis._replace(column=columns[axis.column]) for name, axis in axes.items()}
    return facts | (image or {}) | {"axes": axes}
