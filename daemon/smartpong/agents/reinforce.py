"""REINFORCE (Williams, 1992): the policy gradient from Monte-Carlo returns, with no critic."""

from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.agents.neural import LOGIT_SCALE, NeuralAgent
from smartpong.agents.parts.actions import entropy_of, pick, sample
from smartpong.agents.parts.network import Forward
from smartpong.agents.parts.returns import discounted_returns
from smartpong.agents.parts.sampling import flatten
from smartpong.agents.parts.weighted import normalise_weights, standardise, weighted_mean
from smartpong.config.agents.policy import ReinforceConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup

STORED_NAMES = ("observation", "action", "reward", "stop", "ended", "valid")  # of `Steps`, in checkpoints


class Steps(NamedTuple):
    """Part of a `Rollout`."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    terminal: Tensor
    done: Tensor
    valid: Tensor


class Reinforce(NeuralAgent):
    """A step's return is known only later, so each update learns from the previous rollout."""

    config: ReinforceConfig

    def __init__(self, config: ReinforceConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        weights = self.network.weights
        observations = setup.observation.new_zeros(config.rollout, *setup.observation.shape)
        self.previous = Steps(observations, *[weights.new_zeros(config.rollout, setup.game.envs) for _ in range(5)])
        self.gradient_sum = torch.zeros_like(weights)
        self.counts = weights.new_zeros(2)  # the steps and the episodes behind gradient_sum
        self.gradient_step = setup.compile(self._gradient_step, batch_axis=0)

    def output_scales(self, actions: int) -> list[float]:
        return [LOGIT_SCALE] * actions

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        probabilities = self.network(observation).softmax(0)  # (actions, envs)
        return Decision(action=sample(probabilities, uniform), outputs=probabilities, value=torch.zeros_like(uniform))

    def update(self, rollout: Rollout) -> Metrics:
        reward = torch.cat([self.previous.reward, rollout.reward])
        terminal = torch.cat([self.previous.terminal, rollout.terminal])
        done = torch.cat([self.previous.done, rollout.done])
        returns = discounted_returns(reward, torch.zeros_like(reward), terminal, done, self.live["gamma"], lam=1)
        metrics = self.gradient_step(flatten(self.previous), returns[: self.config.rollout].flatten())

        latest = (rollout.observation, rollout.action, rollout.reward, rollout.terminal, rollout.done, rollout.valid)
        for kept, new in zip(self.previous, latest, strict=True):
            kept.copy_(new)
        return metrics

    def _gradient_step(self, batch: Steps, returns: Tensor) -> Metrics:
        """Adds up gradients, and takes a step once they cover `batch_episodes` episodes."""
        gradient, metrics = self.network.gradient(self.loss, batch, returns)
        added = torch.stack([batch.valid.sum(), batch.done.sum()])
        gradient_sum = self.gradient_sum + gradient * added[0]
        counts = self.counts + added
        is_full = (counts[0] > 0) & (counts[1] >= self.config.batch_episodes)
        grad_norm = self.optimizer.step(gradient_sum / counts[0].clamp(min=1), when=is_full)
        self.gradient_sum.copy_(torch.where(is_full, 0, gradient_sum))
        self.counts.copy_(torch.where(is_full, 0, counts))
        return metrics | {"grad_norm": grad_norm}

    def loss(self, network: Forward, batch: Steps, returns: Tensor) -> tuple[Tensor, Metrics]:
        weight = normalise_weights(batch.valid)
        log_probabilities = network(batch.observation).log_softmax(0)
        policy_loss = -weighted_mean(pick(log_probabilities, batch.action) * standardise(returns, weight), weight)
        entropy = entropy_of(log_probabilities)
        loss = policy_loss - self.live["entropy"] * weighted_mean(entropy, weight)
        return loss, {"policy_loss": policy_loss, "entropy": entropy.mean()}  # the first batch has no valid step

    def on_env_reset(self) -> None:
        self.previous.terminal[-1] = 1

    def state(self) -> dict[str, Tensor]:
        return super().state() | self.network.flat_state("gradient_sum", self.gradient_sum) | {"counts": self.counts}

    def buffer_state(self) -> dict[str, Tensor]:
        return dict(zip(STORED_NAMES, self.previous, strict=True))
