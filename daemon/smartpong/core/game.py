"""The interface of a batch of games."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

    from smartpong.core.scene import Scene


class Ledger(NamedTuple):
    """The game's own accounts, which learning never sees. Each is (envs,)."""

    points: Tensor  # this step's addition to the score
    reward: Tensor  # this and the next two: totals of the episode so far. The reward is never shaped or clipped
    score: Tensor
    length: Tensor
    truncated: Tensor


class Step(NamedTuple):
    """What followed an action. All but `observation` are (envs,), and flags are 1.0 or 0.0, which vectorise.

    The observation is on the learner's device. The rest is where the game runs, which may be the CPU.

    The step after an episode's last one only resets that env: it ignores the action and is not `valid`. So the
    observation that follows a cut is the cut episode's own, and a learner can bootstrap from it.
    """

    observation: Tensor  # (envs, ...)
    reward: Tensor  # what the agent learns from
    stop: Tensor  # returns end here: the game is over, or a point was played out
    ended: Tensor  # the episode is over, or was cut
    valid: Tensor
    ledger: Ledger
    view: Tensor  # env 0 as it was when the action was chosen, for `Game.scene`


class Game(ABC):
    """`envs` games played in step. An episode that ends starts again by itself."""

    envs: int
    draws: int  # how many uniform numbers each env needs for a step

    @abstractmethod
    def observe(self) -> Tensor:
        """What the agent sees now: (envs, ...)."""

    @abstractmethod
    def step(self, action: Tensor, noise: Tensor) -> Step:
        """Plays `action` (envs,), with `noise` (draws, envs) as the only source of chance."""

    @abstractmethod
    def scene(self, view: Sequence[float]) -> Scene | None:
        """None for a step that was not filmed."""

    def state(self) -> dict[str, Tensor]:
        """The live tensors that hold the games. Copying into them restores a checkpoint."""
        return {}

    def allow(self, action: Tensor) -> Tensor:
        """The actions that will be played in place of these."""
        return action

    def features(self, observation: Tensor) -> Tensor:
        """The network's input for stored observations, which may be more compact than it."""
        return observation

    def estimate(self, gains: float, losses: float, episodes: float) -> float | None:
        """The score that a stretch of play implies, from the points won and lost and the episodes ended."""
        return (gains - losses) / episodes if episodes else None

    def retire(self, finished: Tensor) -> None:  # noqa: B027
        """Says that these envs are no longer read, so that a game with a cost per env can skip them."""

    def restart(self) -> None:  # noqa: B027
        """Goes back to the first games, where restoring `state` cannot."""

    def close(self) -> None:  # noqa: B027
        pass
