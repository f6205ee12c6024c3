"""The interface of a learner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from smartpong.core.errors import SmartPongError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from smartpong.config.games import GameConfig
    from smartpong.tensors.compiler import Compiler
    from smartpong.tensors.devices import Device
    from smartpong.tensors.noise import Noise
    from smartpong.tensors.sparse import SparseRows

Metrics = dict[str, "Tensor"]  # each 0-d
PIECE = "#"  # the tensors NAME#a and NAME#b of a state are stored flattened and joined, as NAME


def check_metrics(metrics: Mapping[str, object]) -> None:
    for name, value in metrics.items():
        if getattr(value, "ndim", None) != 0 or not hasattr(value, "detach"):
            raise SmartPongError(f"The metric {name!r} must be a 0-d tensor. Take its mean, and leave out .item().")


class Decision(NamedTuple):
    action: Tensor  # (envs,)
    outputs: Tensor  # (actions, envs): probabilities or Q values
    value: Tensor  # (envs,): the estimate of the return from here


class Rollout(NamedTuple):
    """An iteration's play. Fields are (steps, envs, ...) and mean what they do in `TimeStep` and `Decision`."""

    observation: Tensor
    action: Tensor
    outputs: Tensor  # (steps, actions, envs)
    value: Tensor
    reward: Tensor
    terminal: Tensor
    done: Tensor
    valid: Tensor
    last_observation: Tensor  # (envs, ...): after the last step

    def action_output(self) -> Tensor:
        """(steps, envs): the probability or Q value that each action had when it was chosen."""
        return self.outputs.gather(1, self.action[:, None])[:, 0]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a learner is given besides its config."""

    game: GameConfig
    observation: Tensor  # (envs, ...): an example, on the run's device
    features: Callable[[Tensor], Tensor]  # stored observations to network input
    sparse_features: Callable[[Tensor], SparseRows] | None = None  # see `Game`
    live: Mapping[str, Tensor]  # the live parameters, 0-d, by their name in the config
    device: Device
    noise: Noise
    compile: Compiler
    generator: torch.Generator  # for initial weights
    dtype: torch.dtype  # of hidden layers
    acts_only: bool  # `update` will not be called, so no replay memory is needed


class Agent(ABC):
    """Built as `Agent(config, setup)`.

    `act` and `update` keep static shapes and never wait for the device, so they run compiled and in a CUDA graph.
    """

    untraced: tuple[str, ...] = ()  # attributes that no compiled function reads

    @abstractmethod
    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        """Chooses actions, exploring by `uniform`: (envs,) random numbers in [0, 1)."""

    @abstractmethod
    def update(self, rollout: Rollout) -> Metrics:
        """Learns in place, and returns 0-d metrics."""

    def act_greedy(self, observation: Tensor, uniform: Tensor) -> Decision:
        """Chooses the actions that look best, as evaluation does."""
        decision = self.act(observation, uniform)
        return decision._replace(action=decision.outputs.argmax(0))

    def diagnose(self, rollout: Rollout) -> Metrics:
        """Metrics that cost too much to take at every update."""
        return {}

    def on_env_reset(self) -> None:  # noqa: B027
        """Called when the games in progress are lost: the next rollout does not follow from the last."""

    def state(self) -> dict[str, Tensor]:
        """The tensors that hold what was learned. Copying into them restores a checkpoint."""
        return {}

    def buffer_state(self) -> dict[str, Tensor]:
        """Like `state`, for recent experience, which only the latest checkpoints keep. All zeros means empty."""
        return {}
