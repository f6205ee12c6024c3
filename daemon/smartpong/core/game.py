"""The interface of a batch of games."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

    from smartpong.core.scene import Scene
    from smartpong.tensors.sparse import SparseRows


class EpisodeInfo(NamedTuple):
    """For logging. Learning never sees it. Each is (envs,)."""

    score_delta: Tensor  # this step's addition to the score
    reward: Tensor  # this and the next two: totals of the episode so far. The reward is never shaped or clipped
    score: Tensor
    length: Tensor
    truncated: Tensor


class TimeStep(NamedTuple):
    """What followed an action. All but `observation` are (envs,), and flags are 1.0 or 0.0, which vectorise.

    The observation is on the learner's device. The rest is where the game runs, which may be the CPU.

    The step after an episode's last one only resets that env: it ignores the action and is not `valid`. So the
    observation that follows a truncation is the truncated episode's own, and a learner can bootstrap from it.
    """

    observation: Tensor  # (envs, ...)
    reward: Tensor  # what the agent learns from
    terminal: Tensor  # returns do not bootstrap past it: the episode terminated, or a point of Pong was played out
    done: Tensor  # the episode terminated or was truncated
    valid: Tensor
    info: EpisodeInfo
    render_state: Tensor  # env 0 as it was when the action was chosen, for `Game.scene`


class Game(ABC):
    """`envs` games played in step. An episode that ends starts again by itself."""

    envs: int
    uniforms_per_step = 0  # how many random numbers each env needs for a step
    live: Mapping[str, Tensor] = {}  # the live parameters, 0-d, by their name in the config
    # `features`, flattened, from its few values that may not be 0. Only a game with a nearly empty picture has it.
    sparse_features: Callable[[Tensor], SparseRows] | None = None

    @abstractmethod
    def observe(self) -> Tensor:
        """What the agent sees now: (envs, ...)."""

    @abstractmethod
    def step(self, action: Tensor, noise: Tensor) -> TimeStep:
        """Plays `action` (envs,), with `noise` (uniforms_per_step, envs) as the only source of randomness."""

    def scene(self, render_state: Sequence[float]) -> Scene | None:
        """A step's picture for replays, if it has one."""
        return None

    def replay_scenes(self, render_states: Sequence[Sequence[float]]) -> list[Scene | None]:
        """Of several steps, with the picture that the agent saw, if it sees one."""
        return list(map(self.scene, render_states))

    def state(self) -> dict[str, Tensor]:
        """The tensors that hold the games. Copying into them restores a checkpoint."""
        return {}

    def played_action(self, action: Tensor) -> Tensor:
        """The actions that will be played in place of these: a dataset's, or legal ones."""
        return action

    def features(self, observation: Tensor) -> Tensor:
        """The network's input for stored observations, which may be more compact than it."""
        return observation

    def take_metrics(self) -> dict[str, float]:
        """Its own, since the last call."""
        return {}

    def restart(self) -> None:  # noqa: B027
        """Goes back to the first games, where restoring `state` cannot."""

    def close(self) -> None:  # noqa: B027
        pass
