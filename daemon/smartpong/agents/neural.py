"""What the neural learners share: a network, an optimiser, and gradient steps on a loss."""

from abc import abstractmethod
from typing import Generic, TypeVar

import torch
from torch import Tensor

from smartpong.agents.network import Network
from smartpong.agents.optimizer import Optimizer
from smartpong.agents.returns import lambda_returns
from smartpong.config.agents.neural import MinibatchConfig, NeuralConfig
from smartpong.core.agent import Agent, Rollout, Setup

C = TypeVar("C", bound=NeuralConfig)
M = TypeVar("M", bound=MinibatchConfig)
Batch = dict[str, Tensor]  # each (samples, ...)
Metrics = dict[str, Tensor]  # each 0-d

POLICY_SCALE = 0.01  # a new policy is close to uniform
DIAGNOSED_STEPS = 1024


class NeuralAgent(Agent, Generic[C]):
    def __init__(self, config: C, setup: Setup) -> None:
        self.config, self.live = config, setup.live
        self.network = Network(config, setup, self.head(len(setup.game.action_names)))
        self.weights = self.network.weights
        self.optimizer = Optimizer(config.optimizer, self.weights, setup.live)

    @abstractmethod
    def head(self, actions: int) -> list[float]:
        """For each output of the network, the scale of its first weights."""

    @abstractmethod
    def loss(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Metrics]: ...

    def gradient(self, batch: Batch) -> tuple[Tensor, Metrics]:
        # torch.func keeps the forward pass, the backward pass and the optimiser in one compiled function.
        return torch.func.grad(self.loss, has_aux=True)(self.weights, batch)

    def diagnose(self, rollout: Rollout) -> Metrics:
        if self.config.activation == "tanh" or not self.network.depth:
            return {}
        observations = rollout.observation.flatten(0, 1)
        return {"dead_relus": self.network.dead_share(observations[:: max(1, len(observations) // DIAGNOSED_STEPS)])}

    def state(self) -> dict[str, Tensor]:
        named = {f"network.{name}": tensor for name, tensor in self.network.named(self.weights).items()}
        return named | self.optimizer.state()


class MinibatchAgent(NeuralAgent[M]):
    """Learns from each rollout's lambda-returns, in shuffled minibatches."""

    def __init__(self, config: M, setup: Setup) -> None:
        super().__init__(config, setup)
        size = setup.game.envs * config.rollout
        self.orders = [setup.noise.permutation(size) for _ in range(config.epochs if config.minibatches > 1 else 0)]
        self.final_chance = setup.noise.uniform(setup.game.envs)
        self.act = setup.compile(self.act)  # type: ignore[method-assign]
        self.descend = setup.compile(self._descend)

    def returns(self, rollout: Rollout) -> Tensor:
        final_value = self.act(rollout.final, self.final_chance).value
        next_value = torch.cat([rollout.value[1:], final_value[None]])
        return lambda_returns(
            rollout.reward, next_value, rollout.stop, rollout.ended, self.live["gamma"], self.live["lam"]
        )

    def fit(self, rollout: Rollout, **extras: Tensor) -> Metrics:
        """Gradient steps on the rollout and `extras`, each (steps, envs). The metrics are the last step's."""
        fields = {"observation": rollout.observation, "action": rollout.action, "valid": rollout.valid}
        samples = {name: tensor.flatten(0, 1) for name, tensor in (fields | extras).items()}
        minibatches: list[Tensor | None] = [
            rows for order in self.orders for rows in order.chunk(self.config.minibatches)
        ]
        return [self.descend(samples, rows) for rows in minibatches or [None] * self.config.epochs][-1]

    def _descend(self, samples: Batch, rows: Tensor | None) -> Metrics:
        batch = samples if rows is None else {name: tensor[rows] for name, tensor in samples.items()}
        gradient, metrics = self.gradient(batch)
        return metrics | {"grad_norm": self.optimizer.step(gradient)}
