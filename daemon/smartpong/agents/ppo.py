"""Proximal policy optimisation (Schulman et al., 2017)."""

from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.agents.neural import LOGIT_SCALE, VALUE_SCALE, NeuralAgent
from smartpong.agents.parts.actions import entropy_of, kl_divergence, pick, sample
from smartpong.agents.parts.network import Forward
from smartpong.agents.parts.returns import gae
from smartpong.agents.parts.sampling import Minibatch, flatten, make_sampler, take
from smartpong.agents.parts.weighted import explained_variance, standardise, weighted_mean
from smartpong.config.agents.policy import PPOConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    old_probability: Tensor  # of the action, when it was played
    advantage: Tensor
    returns: Tensor


class PPO(NeuralAgent):
    config: PPOConfig

    def __init__(self, config: PPOConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.sampler = make_sampler(config, setup)
        self.last_uniform = setup.noise.uniform(setup.game.envs)  # for `act` on the last observation
        self.gradient_step = setup.compile(self._gradient_step, batch_axis=0)

    def output_scales(self, actions: int) -> list[float]:
        """One network gives the actor's logits, then the critic's value."""
        return [LOGIT_SCALE] * actions + [VALUE_SCALE]

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        outputs = self.network(observation)  # (actions + 1, envs)
        probabilities = outputs[:-1].softmax(0)
        return Decision(action=sample(probabilities, uniform), outputs=probabilities, value=outputs[-1])

    def update(self, rollout: Rollout) -> Metrics:
        last_value = self.act(rollout.last_observation, self.last_uniform).value
        advantages, returns = gae(rollout, last_value, self.live["gamma"], self.live["lam"])
        old_probability = rollout.action_output()
        batch = flatten(Batch(rollout.observation, rollout.action, old_probability, advantages, returns))
        # With `keep` below 1, the sampler draws only some steps, and favours those with large advantages.
        for epoch in self.sampler.epochs(rollout.valid, advantages):
            for minibatch in epoch:
                metrics = self.gradient_step(batch, minibatch)
        return metrics

    def _gradient_step(self, batch: Batch, minibatch: Minibatch) -> Metrics:
        batch, weight = take(batch, minibatch)
        gradient, metrics = self.network.gradient(self.loss, batch, weight)
        return metrics | {"grad_norm": self.optimizer.step(gradient)}

    def loss(self, network: Forward, batch: Batch, weight: Tensor) -> tuple[Tensor, Metrics]:
        """`weight` is each sample's part in a mean. `self.live` has the parameters that can be edited in mid-run."""
        outputs = network(batch.observation)
        log_probabilities = outputs[:-1].log_softmax(0)
        value = outputs[-1]
        log_ratio = pick(log_probabilities, batch.action) - batch.old_probability.clamp(min=1e-20).log()
        ratio = log_ratio.exp()

        # The clipped objective: moving an action's probability more than `clip` from what it was in play earns
        # nothing further. That makes it safe to take many gradient steps on one rollout.
        advantage = standardise(batch.advantage, weight)
        clip = self.live["clip"]
        objective = torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
        policy_loss = -weighted_mean(objective, weight)

        value_loss = weighted_mean((value - batch.returns).square(), weight)
        entropy = weighted_mean(entropy_of(log_probabilities), weight)
        loss = policy_loss + self.live["value_weight"] * value_loss - self.live["entropy"] * entropy
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "explained_variance": explained_variance(value, batch.returns, weight),
        }

    def diagnose(self, rollout: Rollout) -> Metrics:
        """How far the update has moved the policy, on the rollout's last step."""
        log_probabilities = self.network(rollout.observation[-1])[:-1].log_softmax(0)
        return super().diagnose(rollout) | {"kl": kl_divergence(rollout.outputs[-1], log_probabilities).mean()}
