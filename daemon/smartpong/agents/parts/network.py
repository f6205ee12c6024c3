"""A network whose weights are one flat vector, so that clipping and the optimiser are a kernel each."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor

from smartpong.agents.parts.actions import masked
from smartpong.core.agent import PIECE, Metrics, check_metrics

# From (batch, ...) observations to (outputs, batch). With the batch last, a softmax over a few actions vectorises.
Forward = Callable[[Tensor], Tensor]
Buffers = dict[str, Tensor]  # what a network holds besides its weights, such as batch norm's running means


class Network(ABC):
    """`network(observation)` is a `Forward` with no gradient."""

    dtype = torch.float32  # of hidden layers
    hidden_matrices: list[str]  # the weights that Muon orthogonalises
    masked_actions = 0  # how many actions the game has, if it says which are legal
    transposed: tuple[str, ...] = ()  # the matrices that a flat vector holds column by column

    def __init__(self, tensors: Mapping[str, Tensor], buffers: Buffers, device: torch.device) -> None:
        self.shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        self.weights = self.flat(tensors).detach().to(device)
        self.buffers = {name: tensor.detach().to(device, copy=True) for name, tensor in buffers.items()}

    @abstractmethod
    def forward(self, weights: Tensor, buffers: Buffers, observation: Tensor, training: bool) -> Tensor: ...

    def _outputs(self, weights: Tensor, buffers: Buffers, observation: Tensor, training: bool) -> Tensor:
        outputs = self.forward(weights, buffers, observation, training)
        return masked(outputs, observation, self.masked_actions) if self.masked_actions else outputs

    def __call__(self, observation: Tensor) -> Tensor:
        return self._outputs(self.weights, self.buffers, observation, training=False)

    def gradient(self, loss: Callable[..., tuple[Tensor, Metrics]], *arguments: Any) -> tuple[Tensor, Metrics]:
        """The flat gradient of `loss(network, *arguments)`, and the metrics that it returns.

        torch.func, unlike `backward`, keeps both passes and the optimiser in one compiled function.
        """

        def loss_of(weights: Tensor) -> tuple[Tensor, tuple[Metrics, Buffers]]:
            # torch.func lets a function change only the tensors that it has made itself.
            buffers = {name: tensor.clone() for name, tensor in self.buffers.items()}

            def network(observation: Tensor) -> Tensor:
                return self._outputs(weights, buffers, observation, training=True)

            value, metrics = loss(network, *arguments)
            check_metrics(metrics)
            return value, (metrics, buffers)

        gradient, (metrics, buffers) = torch.func.grad(loss_of, has_aux=True)(self.weights)
        for name, tensor in buffers.items():
            self.buffers[name].copy_(tensor)
        return gradient, metrics

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of a flat vector, by layer."""
        parts = weights.split([math.prod(shape) for shape in self.shapes.values()])
        views = {}
        for (name, shape), part in zip(self.shapes.items(), parts, strict=True):
            views[name] = part.view(shape[::-1]).T if name in self.transposed else part.view(shape)
        return views

    def flat(self, named: Mapping[str, Tensor]) -> Tensor:
        """The inverse of `named`."""
        parts = [tensor.T if name in self.transposed else tensor for name, tensor in named.items()]
        return torch.cat([part.flatten() for part in parts])

    def flat_state(self, name: str, vector: Tensor) -> dict[str, Tensor]:
        """For a checkpoint, which holds a flat vector with every matrix row by row."""
        if not self.transposed:
            return {name: vector}
        return {f"{name}{PIECE}{layer}": view for layer, view in self.named(vector).items()}

    def clone(self) -> Self:
        """For a target network."""
        twin = copy.copy(self)
        twin.weights = self.weights.clone()
        twin.buffers = {name: tensor.clone() for name, tensor in self.buffers.items()}
        return twin

    def copy_from(self, other: Network, when: Tensor) -> None:
        """Takes the other's weights if `when`, a 0-d flag, is true."""
        self.weights.copy_(torch.where(when, other.weights, self.weights))
        for name, tensor in self.buffers.items():
            tensor.copy_(torch.where(when, other.buffers[name], tensor))

    def diagnose(self, observations: Tensor) -> Metrics:
        return {}

    def state(self, prefix: str) -> dict[str, Tensor]:
        tensors = self.named(self.weights) | self.buffers
        return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
