"""smartpong train pong-sarsa agent=my_agent:ExpectedSarsa"""

from typing import Annotated, NamedTuple

from torch import Tensor

from smartpong import extend as sp


class Config(sp.MinibatchConfig, sp.ExplorationConfig):
    layer_norm: bool = True  # another default for an inherited parameter
    greediness: Annotated[
        sp.Scheduled, sp.Param("0 bootstraps from the expected Q, and 1 from the best.", low=0, high=1, live=True)
    ] = 0.0


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    returns: Tensor


class ExpectedSarsa(sp.NeuralAgent):
    """Sarsa(lambda) that bootstraps from the expected Q of the next action."""

    config: Config

    def __init__(self, config, setup):
        super().__init__(config, setup)
        self.sampler = sp.make_sampler(config, setup)
        self.last_uniform = setup.noise.uniform(setup.game.envs)
        self.gradient_step = setup.compile(self._gradient_step)

    def output_scales(self, actions):
        return [sp.Q_SCALE] * actions

    def act(self, observation, uniform):
        q = self.network(observation)  # (actions, envs)
        probabilities = sp.explore(q, self.config.exploration, self.live)
        expected = (probabilities * q).sum(0)
        value = expected.lerp(q.amax(0), self.live["greediness"])
        return sp.Decision(action=sp.sample(probabilities, uniform), outputs=q, value=value)

    def update(self, rollout):
        last_value = self.act(rollout.last_observation, self.last_uniform).value
        returns = sp.lambda_returns(rollout, last_value, self.live["gamma"], self.live["lam"])
        td_error = returns - rollout.action_output()
        batch = sp.flatten(Batch(rollout.observation, rollout.action, returns))
        for epoch in self.sampler.epochs(rollout.valid, td_error):
            for minibatch in epoch:
                metrics = self.gradient_step(batch, minibatch)
        return metrics

    def _gradient_step(self, batch, minibatch):
        batch, weight = sp.take(batch, minibatch)
        gradient, metrics = self.network.gradient(self.loss, batch, weight)
        return metrics | {"grad_norm": self.optimizer.step(gradient)}

    def loss(self, network, batch, weight):
        q = sp.pick(network(batch.observation), batch.action)
        loss = sp.weighted_mean((q - batch.returns).square(), weight)
        return loss, {"value_loss": loss}
