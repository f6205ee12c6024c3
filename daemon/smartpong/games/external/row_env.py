"""A copy of any Gymnasium game, whose observations are rows of numbers."""

import numbers
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from numpy.random.mtrand import set_bit_generator

from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.games.facts import EnvFacts
from smartpong.core.errors import SmartPongError
from smartpong.core.text import first_line
from smartpong.core.user_code import is_reference
from smartpong.games.external import spaces
from smartpong.games.external.making import MAKING_SEED, Env, import_modules, make_env, seed_global_rngs, spec_of

MAX_INFO_DEPTH = 3
UNUSED_GENERATOR = np.random.MT19937(0)  # numpy's between calls, so that seeding it changes no copy's own


def read_row(facts: EnvFacts, observation: Any, legal: np.ndarray | None) -> np.ndarray:
    """The values of each part, and then any action mask."""
    values = [spaces.read_part(part, observation) for part in facts.parts]
    if legal is not None:
        values.append(legal)
    row = values[0] if len(values) == 1 else np.concatenate(values)
    return row.astype(np.uint8 if facts.is_bytes else np.float64)


def read_reward(reward: Any) -> float:
    try:
        return reward if type(reward) is float else np.asarray(reward, np.float64).item()
    except (ValueError, TypeError):
        raise SmartPongError(f"The game's reward is {reward!r:.80}, and not one number.") from None


def _fits_a_float(number: Any) -> bool:
    """Not NaN, nor infinite, nor a whole number too large to convert."""
    return bool(abs(number) <= sys.float_info.max)


def numbers_in(info: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, float]]:
    """The finite numbers and flags of an info, by their dotted names."""
    for key, value in info.items() if isinstance(info, dict) and depth < MAX_INFO_DEPTH else ():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, numbers.Real) and _fits_a_float(value):
            yield f"{prefix}{key}", float(value)
        else:
            yield from numbers_in(value, f"{prefix}{key}.", depth + 1)


class OwnRandomState:
    """`random` and `numpy.random` as one copy sees them, so that it does not matter which copies share a process."""

    def __init__(self, seed: int) -> None:
        self.python = random.Random(seed).getstate()
        self.numpy: Any = np.random.MT19937(seed)

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        random.setstate(self.python)
        set_bit_generator(self.numpy)
        result = function(*arguments)
        self.python = random.getstate()
        set_bit_generator(UNUSED_GENERATOR)
        return result


class RowEnv(Env):
    """Only its first copy can draw. An episode's last info holds its numbers as `metrics`."""

    def __init__(self, config: GymnasiumConfig, number: int) -> None:
        self.config = config
        self.facts = config.facts
        self.masked = config.masked
        self.can_draw = False
        self.late_mask: np.ndarray | None = None  # of a game that gave none when it was probed
        import_modules(config.classes)
        self._seed(MAKING_SEED)
        self.env = self._call(self._make_drawing if number == 0 else self._make)
        if spaces.describe_actions(self.env.action_space, config.id)["actions"] != list(config.action_names):
            raise SmartPongError(f"{config.id} now has the actions {self.env.action_space}, and this run has others.")

    def _seed(self, seed: int) -> None:
        seed_global_rngs(seed)
        # Gymnasium's own games draw only from `np_random`, and are too quick for the cost of this.
        self.random_state = OwnRandomState(seed) if any(map(is_reference, self.config.classes)) else None

    def _call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return self.random_state.call(function, *arguments) if self.random_state else function(*arguments)

    def _make(self, **options: Any) -> Env:
        config = self.config
        limit = None if self.facts.keeps_own_limit and self._own_limit() else config.max_steps
        env = make_env(config.id, options | config.options, limit, config.wrappers)
        if config.max_steps and not limit:
            env = gymnasium.wrappers.TimeLimit(env, config.max_steps)
        return gymnasium.wrappers.FlattenObservation(env) if self.facts.is_flattened else env

    def _own_limit(self) -> int | None:
        return spec_of(self.config.id).max_episode_steps

    def _make_drawing(self) -> Env:
        if self.facts.can_draw:
            try:
                env = self._make(render_mode="rgb_array")
                self.can_draw = True
                return env
            except Exception as error:
                self._stop_drawing(error)
        return self._make()

    def _stop_drawing(self, error: Exception) -> None:
        """A game that cannot draw can still be learned."""
        print(f"{self.config.id} has no replays, since it fails to draw: {first_line(error)}.", flush=True)
        self.can_draw = False

    def _row(self, observation: Any, info: Any) -> np.ndarray:
        legal = None
        if self.masked:
            mask = spaces.find_action_mask(self.env, observation, info)
            legal = spaces.read_action_mask(mask, len(self.facts.actions))
        elif self.config.action_mask:
            mask = info.get("action_mask") if isinstance(info, dict) else None
            self.late_mask = None if mask is None else spaces.read_action_mask(mask, len(self.facts.actions))
        return read_row(self.facts, observation, legal)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._seed(seed)
            self.env.action_space.seed(seed)
        return self._row(*self._call(lambda: self.env.reset(seed=seed))), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.late_mask is not None and not self.late_mask[action]:
            action = int(self.np_random.choice(np.flatnonzero(self.late_mask)))
        observation, reward, terminated, truncated, info = self._call(self.env.step, action + self.facts.first_action)
        own_info = {"metrics": dict(numbers_in(info))} if terminated or truncated else {}
        return self._row(observation, info), read_reward(reward), bool(terminated), bool(truncated), own_info

    def render(self) -> Any:
        """(height, width, 3) bytes, or None."""
        if not self.can_draw:
            return None
        try:
            image = np.atleast_3d(np.asarray(self.env.render()))
            if image.dtype.kind == "f" and image.max() <= 1:
                image = image * 255
            return np.broadcast_to(image[:, :, :3], (*image.shape[:2], 3)).astype(np.uint8, copy=False)
        except Exception as error:
            self._stop_drawing(error)
            return None

    def close(self) -> None:
        self.env.close()
