"""Gymnasium's spaces in SmartPong's terms. It needs no torch, so that probing a game is quick."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from smartpong.core.errors import SmartPongError

MAX_ACTIONS = 256
MAX_VALUES = 1_000_000
FEW_VALUES = 32  # up to this many have their bounds recorded, for a Q table
UNBOUNDED = 1e30


def _channel_axis(space: gymnasium.Space[Any]) -> int | None:
    """For an image, which is bytes as (height, width) or with up to 4 channels: where those channels are."""
    if not isinstance(space, Box) or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return None
    return -1 if len(space.shape) == 2 or space.shape[2] <= 4 else 0 if space.shape[0] <= 4 else None


def describe(env: gymnasium.Env[Any, Any], game_id: str) -> dict[str, Any]:
    """The kind, shape and bounds of the game's observations, and its actions' names."""
    actions, space = env.action_space, env.observation_space
    if not isinstance(actions, Discrete):
        raise SmartPongError(
            f"{game_id} takes actions from {actions}. SmartPong's learners choose one of a few, so they need Discrete."
        )
    if actions.n > MAX_ACTIONS:
        raise SmartPongError(f"{game_id} has {actions.n} actions, and the limit is {MAX_ACTIONS}.")
    if not space.is_np_flattenable or gymnasium.spaces.flatdim(space) > MAX_VALUES:
        raise SmartPongError(f"{game_id} shows {space}, which is not a fixed set of at most {MAX_VALUES:,} numbers.")
    facts: dict[str, Any] = {"actions": [str(actions.start + action) for action in range(actions.n)]}
    facts["first_action"] = int(actions.start)
    if isinstance(space, Discrete):
        return facts | {"kind": "index", "shape": [int(space.n)], "first_index": int(space.start)}
    if isinstance(space, Box) and (axis := _channel_axis(space)) is not None:
        facts |= {"brightest": max(1, int(space.high.max())), "channels_first": axis == 0}
        return facts | {"kind": "image", "shape": encode(space, space.sample()).shape}
    flat: Any = gymnasium.spaces.flatten_space(space)
    for end in ("low", "high") if flat.shape[0] <= FEW_VALUES else ():
        facts[end] = [value if abs(value) < UNBOUNDED else None for value in getattr(flat, end).astype(float).tolist()]
    return facts | {"kind": "numbers", "shape": flat.shape}


def encode(space: gymnasium.Space[Any], observation: Any) -> np.ndarray:
    """An observation as it is stored: an index, (channels, height, width) bytes, or a row of numbers."""
    if isinstance(space, Discrete):
        return np.array([observation - space.start], np.float32)
    if (axis := _channel_axis(space)) is not None:
        return np.moveaxis(np.atleast_3d(observation), axis, 0)
    return np.asarray(
        observation if isinstance(space, Box) else gymnasium.spaces.flatten(space, observation), np.float32
    ).ravel()
