"""An MLP or CNN whose weights are one flat vector, so that clipping and the optimiser are a kernel each."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional, init

from smartpong.config.agents.neural import NeuralConfig
from smartpong.core.agent import Setup

ACTIVATIONS = {"relu": torch.relu, "leaky-relu": functional.leaky_relu, "tanh": torch.tanh}


def normalise(hidden: Tensor) -> Tensor:
    """Layer norm from two plain means, which compile to faster code than torch's own running variance."""
    centred = hidden - hidden.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


class Network:
    def __init__(self, config: NeuralConfig, setup: Setup, head_scales: list[float]) -> None:
        """The network has one output for each of `head_scales`, which scale that output's first weights."""
        self.config, self.features, self.dtype = config, setup.features, setup.dtype
        *layers, (width,) = config.shapes(setup.game)
        self.depth = len(layers)
        gain = init.calculate_gain("tanh" if config.activation == "tanh" else "relu")
        tensors = {}
        for layer, shape in enumerate(layers):
            tensors[f"{layer}.weight"] = self._draw(shape, gain, setup.generator)
            tensors[f"{layer}.bias"] = torch.zeros(shape[0])
            if config.layer_norm:
                tensors[f"{layer}.norm.weight"] = torch.ones(shape[0])
                tensors[f"{layer}.norm.bias"] = torch.zeros(shape[0])
        scales = torch.tensor(head_scales)[:, None]
        tensors["head.weight"] = self._draw((len(head_scales), width), 1, setup.generator) * scales
        tensors["head.bias"] = torch.zeros(len(head_scales))
        self.shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        self.weights = torch.cat([tensor.flatten() for tensor in tensors.values()]).to(setup.observation.device)

    def _draw(self, shape: tuple[int, ...], gain: float, generator: torch.Generator) -> Tensor:
        weight = torch.empty(shape)
        if self.config.init == "orthogonal":
            return init.orthogonal_(weight, gain, generator=generator)
        if self.config.init == "xavier":
            return init.xavier_normal_(weight, generator=generator)
        return init.kaiming_normal_(weight, nonlinearity="relu", generator=generator)

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of a flat vector, by layer."""
        parts = weights.split([math.prod(shape) for shape in self.shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def _activations(self, named: dict[str, Tensor], observation: Tensor) -> Iterator[Tensor]:
        """The input, then each hidden layer: (batch, units) or (batch, channels, height, width)."""
        hidden = self.features(observation).float() * self.config.input_scale
        yield hidden
        for layer in range(self.depth):
            weight = named[f"{layer}.weight"].to(self.dtype)
            if weight.dim() == 4:
                hidden = functional.conv2d(hidden.to(self.dtype), weight, stride=self.config.conv[layer][2])
            else:
                hidden = hidden.flatten(1).to(self.dtype) @ weight.T
            hidden = hidden.float().movedim(1, -1) + named[f"{layer}.bias"]
            if self.config.layer_norm:
                hidden = normalise(hidden) * named[f"{layer}.norm.weight"] + named[f"{layer}.norm.bias"]
            hidden = ACTIVATIONS[self.config.activation](hidden).movedim(-1, 1)
            yield hidden

    def __call__(self, weights: Tensor, observation: Tensor) -> Tensor:
        """(outputs, batch). With the batch last, a softmax over a few actions vectorises."""
        named = self.named(weights)
        *_, hidden = self._activations(named, observation)
        # In float32 always: the gaps between Q values are smaller than bfloat16 can tell.
        return named["head.weight"] @ hidden.flatten(1).T + named["head.bias"][:, None]

    def dead_share(self, observation: Tensor) -> Tensor:
        """The share of hidden units, or channels, that no observation of the batch turns on."""
        _, *layers = self._activations(self.named(self.weights), observation)
        return torch.cat([layer.movedim(1, 0).flatten(1).amax(1) <= 0 for layer in layers]).float().mean()
