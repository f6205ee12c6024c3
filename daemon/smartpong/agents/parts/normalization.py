"""Running statistics that bring any game's observations and rewards to a size that a network learns from."""

from collections.abc import Callable

import torch
from torch import Tensor

from smartpong.agents.parts.actions import is_legal
from smartpong.config.games import GameConfig
from smartpong.core.agent import Agent, Decision, Metrics, Rollout

LIMIT = 10  # of a normalised value, in deviations
EPSILON = 1e-12
MAX_VALUES = 1 << 22  # that one update of the statistics reads


class ObservationNormalizer:
    """A game's `features`, less their mean and over their deviation. One-hot values stay as they are."""

    untraced = ("count", "exact_mean", "variance", "is_number")

    def __init__(self, features: Callable[[Tensor], Tensor], game: GameConfig, device: torch.device) -> None:
        self.features = features
        self.count = torch.zeros((), dtype=torch.float64, device=device)
        self.exact_mean = torch.zeros(game.shape, dtype=torch.float64, device=device)
        self.variance = torch.zeros_like(self.exact_mean)
        self.mean = torch.zeros(game.shape, device=device)
        self.scale = torch.ones_like(self.mean)
        self.is_number = torch.ones_like(self.mean, dtype=torch.bool)
        for columns in game.one_hot_columns:
            self.is_number[columns.start : columns.stop] = False

    def __call__(self, observation: Tensor) -> Tensor:
        return ((self.features(observation) - self.mean) * self.scale).clamp(-LIMIT, LIMIT)

    def update(self, observations: Tensor) -> None:
        """Joins the statistics of a batch to those so far (Chan et al., 1979)."""
        stride = 1 + len(observations) * self.mean.numel() // MAX_VALUES
        values = self.features(observations[::stride]).double()
        mean = values.mean(0)
        self.count += len(values)
        weight = len(values) / self.count
        shift = mean - self.exact_mean
        self.exact_mean += weight * shift
        variance = (values - mean).square().mean(0)
        self.variance.copy_((1 - weight) * (self.variance + weight * shift.square()) + weight * variance)
        self.mean.copy_(torch.where(self.is_number, self.exact_mean, 0))
        self.scale.copy_(torch.where(self.is_number, (self.variance + EPSILON).rsqrt(), 1))

    def state(self) -> dict[str, Tensor]:
        return {
            f"observations.{name}": getattr(self, name) for name in ("count", "exact_mean", "variance", "mean", "scale")
        }


class RewardNormalizer:
    """`size` is the root mean square of the discounted sums of past rewards, or 1 until there is a reward."""

    def __init__(self, envs: int, device: torch.device) -> None:
        self.count = torch.zeros((), dtype=torch.float64, device=device)
        self.mean_square = torch.zeros_like(self.count)
        self.size = torch.ones((), device=device)
        self.sums = torch.zeros(envs, device=device)

    def update(self, rollout: Rollout, gamma: Tensor) -> None:
        sums = []
        for reward, goes_on in zip(rollout.reward, 1 - rollout.done, strict=True):
            sums.append(self.sums * gamma + reward)
            self.sums.copy_(sums[-1] * goes_on)
        squares = torch.stack(sums).double().square()
        self.count += squares.numel()
        self.mean_square += (squares.mean() - self.mean_square) * squares.numel() / self.count
        self.size.copy_(torch.where(self.mean_square > 0, self.mean_square.sqrt(), 1))

    def state(self) -> dict[str, Tensor]:
        return {f"rewards.{name}": getattr(self, name) for name in ("count", "mean_square", "size")}


class NormalizedAgent(Agent):
    """Keeps the statistics for any learner. Its values, and its Q values, are in the game's own unit."""

    def __init__(
        self,
        learner: Agent,
        observations: ObservationNormalizer | None,
        rewards: RewardNormalizer | None,
        gamma: Tensor,
        outputs_are_values: bool,
    ) -> None:
        self.learner = learner
        self.observations = observations
        self.rewards = rewards
        self.gamma = gamma
        self.outputs_are_values = outputs_are_values

    def _in_games_unit(self, decision: Decision) -> Decision:
        if not self.rewards:
            return decision
        outputs = decision.outputs
        if self.outputs_are_values:
            outputs = torch.where(is_legal(outputs), outputs * self.rewards.size, outputs)
        return Decision(decision.action, outputs, decision.value * self.rewards.size)

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        return self._in_games_unit(self.learner.act(observation, uniform))

    def act_greedy(self, observation: Tensor, uniform: Tensor) -> Decision:
        return self._in_games_unit(self.learner.act_greedy(observation, uniform))

    def update(self, rollout: Rollout) -> Metrics:
        if self.rewards:
            size = self.rewards.size
            outputs = rollout.outputs / size if self.outputs_are_values else rollout.outputs
            rollout = rollout._replace(value=rollout.value / size, outputs=outputs)
            self.rewards.update(rollout, self.gamma)
            rollout = rollout._replace(reward=(rollout.reward / size).clamp(-LIMIT, LIMIT))
        metrics = self.learner.update(rollout)
        if self.observations:  # afterwards, so that the learner sees the rollout as it did in play
            self.observations.update(rollout.observation.flatten(0, 1))
        return metrics

    def diagnose(self, rollout: Rollout) -> Metrics:
        return self.learner.diagnose(rollout)

    def on_env_reset(self) -> None:
        self.learner.on_env_reset()

    def state(self) -> dict[str, Tensor]:
        tensors = self.learner.state()
        for normalizer in (self.observations, self.rewards):
            if normalizer:
                tensors = tensors | normalizer.state()
        return tensors

    def buffer_state(self) -> dict[str, Tensor]:
        return self.learner.buffer_state() | ({"rewards.sums": self.rewards.sums} if self.rewards else {})
