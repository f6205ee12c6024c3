"""REINFORCE (Williams, 1992): the policy gradient from Monte-Carlo returns, with no critic."""

import torch
from torch import Tensor

from smartpong.agents.choice import entropy_of, pick, sample
from smartpong.agents.neural import POLICY_SCALE, Batch, NeuralAgent
from smartpong.agents.returns import lambda_returns, mean_of, shares, standardise
from smartpong.config.agents.policy import ReinforceConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup


class Reinforce(NeuralAgent[ReinforceConfig]):
    """A step's return is known only later, so each rollout waits here until the next has shown how it turned out."""

    def __init__(self, config: ReinforceConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        example = setup.observation
        self.waiting = {  # each (steps, envs, ...)
            name: self.weights.new_zeros(config.rollout, len(example))
            for name in ("action", "reward", "stop", "ended", "valid")
        } | {"observation": example.new_zeros(config.rollout, *example.shape)}
        self.gradient_sum = torch.zeros_like(self.weights)
        self.counts = self.weights.new_zeros(2)  # the steps and the episodes behind gradient_sum
        self.descend = setup.compile(self._descend)

    def head(self, actions: int) -> list[float]:
        return [POLICY_SCALE] * actions

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        probabilities = self.network(self.weights, observation).softmax(0)
        return Decision(sample(probabilities, chance), probabilities, torch.zeros_like(chance))

    def update(self, rollout: Rollout) -> Metrics:
        reward, stop, ended = (
            torch.cat([self.waiting[name], getattr(rollout, name)]) for name in ("reward", "stop", "ended")
        )
        returns = lambda_returns(reward, torch.zeros_like(reward), stop, ended, self.live["gamma"], lam=1)
        batch = self.waiting | {"returns": returns[: self.config.rollout]}
        metrics = self.descend({name: tensor.flatten(0, 1) for name, tensor in batch.items()})
        for name, tensor in self.waiting.items():
            tensor.copy_(getattr(rollout, name))
        return metrics

    def loss(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Metrics]:
        share = shares(batch["valid"])
        log_probabilities = self.network(weights, batch["observation"]).log_softmax(0)
        policy_loss = -mean_of(pick(log_probabilities, batch["action"]) * standardise(batch["returns"], share), share)
        entropy = entropy_of(log_probabilities)
        loss = policy_loss - self.live["entropy"] * mean_of(entropy, share)
        return loss, {"policy_loss": policy_loss, "entropy": entropy.mean()}  # the first batch has no valid step

    def _descend(self, batch: Batch) -> Metrics:
        """Adds up gradients, and takes a step once they cover `batch_episodes` episodes."""
        gradient, metrics = self.gradient(batch)
        added = torch.stack([batch["valid"].sum(), batch["ended"].sum()])
        total, counts = self.gradient_sum + gradient * added[0], self.counts + added
        due = (counts[0] > 0) & (counts[1] >= self.config.batch_episodes)
        norm = self.optimizer.step(total / counts[0].clamp(min=1), due)
        self.gradient_sum.copy_(torch.where(due, 0, total))
        self.counts.copy_(torch.where(due, 0, counts))
        return metrics | {"grad_norm": norm}

    def cut(self) -> None:
        self.waiting["stop"][-1] = 1

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"gradient_sum": self.gradient_sum, "counts": self.counts}

    def bulk(self) -> dict[str, Tensor]:
        return self.waiting
