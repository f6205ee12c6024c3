"""Sarsa(lambda) and Peng's Q(lambda) with a network, in their forward view.

With `off_policy`, layer norm and minibatches this is PQN (Gallici et al., 2024).
"""

from typing import NamedTuple

from torch import Tensor

from smartpong.agents.neural import Q_SCALE, NeuralAgent
from smartpong.agents.parts.actions import explore, pick, sample
from smartpong.agents.parts.network import Forward
from smartpong.agents.parts.returns import lambda_returns
from smartpong.agents.parts.sampling import Minibatch, flatten, make_sampler, take
from smartpong.agents.parts.weighted import explained_variance, weighted_mean
from smartpong.config.agents.value import TDLambdaConfig
from smartpong.core.agent import Decision, Metrics, Rollout, Setup


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    returns: Tensor


class TDLambda(NeuralAgent):
    config: TDLambdaConfig

    def __init__(self, config: TDLambdaConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.sampler = make_sampler(config, setup)
        self.last_uniform = setup.noise.uniform(setup.game.envs)
        self.gradient_step = setup.compile(self._gradient_step, batch_axis=0)

    def output_scales(self, actions: int) -> list[float]:
        return [Q_SCALE] * actions

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        q = self.network(observation)  # (actions, envs)
        action = sample(explore(q, self.config.exploration, self.live), uniform)
        # The one difference between the two: whose value the step before bootstraps from.
        value = q.amax(0) if self.config.off_policy else pick(q, action)
        return Decision(action=action, outputs=q, value=value)

    def update(self, rollout: Rollout) -> Metrics:
        last_value = self.act(rollout.last_observation, self.last_uniform).value
        returns = lambda_returns(rollout, last_value, self.live["gamma"], self.live["lam"])
        td_error = returns - rollout.action_output()
        batch = flatten(Batch(rollout.observation, rollout.action, returns))
        for epoch in self.sampler.epochs(rollout.valid, td_error):
            for minibatch in epoch:
                metrics = self.gradient_step(batch, minibatch)
        return metrics

    def _gradient_step(self, batch: Batch, minibatch: Minibatch) -> Metrics:
        batch, weight = take(batch, minibatch)
        gradient, metrics = self.network.gradient(self.loss, batch, weight)
        return metrics | {"grad_norm": self.optimizer.step(gradient)}

    def loss(self, network: Forward, batch: Batch, weight: Tensor) -> tuple[Tensor, Metrics]:
        q = pick(network(batch.observation), batch.action)
        loss = weighted_mean((q - batch.returns).square(), weight)
        return loss, {
            "value_loss": loss,
            "mean_q": weighted_mean(q, weight),
            "explained_variance": explained_variance(q, batch.returns, weight),
        }
