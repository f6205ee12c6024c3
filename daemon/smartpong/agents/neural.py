"""What the neural learners share: a network, an optimiser, and gradient steps on a loss."""

from abc import abstractmethod
from typing import Generic, TypeVar

import torch
from torch import Tensor

from smartpong.agents.network import Network
from smartpong.agents.optimizer import Optimizer
from smartpong.config.agents.neural import NeuralConfig
from smartpong.core.agent import Agent, Metrics, Rollout, Setup

C = TypeVar("C", bound=NeuralConfig)
Batch = dict[str, Tensor]  # each (samples, ...)

POLICY_SCALE = 0.01  # a new policy is close to uniform
DIAGNOSED_STEPS, DIAGNOSED_PICTURES = 1024, 128


class NeuralAgent(Agent, Generic[C]):
    def __init__(self, config: C, setup: Setup) -> None:
        self.config, self.live = config, setup.live
        self.network = Network(config, setup, self.head(len(setup.game.action_names)))
        self.weights = self.network.weights
        self.diagnosed = DIAGNOSED_STEPS if len(setup.game.shape) == 1 else DIAGNOSED_PICTURES
        self.optimizer = Optimizer(config.optimizer, self.network, setup.live, setup.device)
        self.act = setup.compile(self.act)  # type: ignore[method-assign]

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
        return {"dead_relus": self.network.dead_share(observations[:: max(1, len(observations) // self.diagnosed)])}

    def state(self) -> dict[str, Tensor]:
        named = {f"network.{name}": tensor for name, tensor in self.network.named(self.weights).items()}
        return named | self.optimizer.state()
