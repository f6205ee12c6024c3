"""The built-in MLP and CNN."""

import torch
from torch import Tensor
from torch.nn import functional, init

from smartpong.agents.parts.network import Buffers, Network
from smartpong.config.agents.neural import NeuralConfig
from smartpong.core.agent import Metrics, Setup
from smartpong.tensors.sparse import SparseProduct

ACTIVATIONS = {"relu": torch.relu, "leaky-relu": functional.leaky_relu, "tanh": torch.tanh}
DIAGNOSED_STEPS = 1024
DIAGNOSED_PICTURES = 128


def layer_norm(hidden: Tensor) -> Tensor:
    """From two plain means, which compile to faster code than torch's own running variance."""
    centred = hidden - hidden.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


class LayeredNetwork(Network):
    def __init__(self, config: NeuralConfig, setup: Setup, output_scales: list[float]) -> None:
        """The network has one output for each of `output_scales`, which scale that output's first weights."""
        self.config = config
        self.features = setup.features
        self.dtype = setup.dtype
        self.diagnosed = DIAGNOSED_STEPS if len(setup.game.shape) == 1 else DIAGNOSED_PICTURES
        *layers, (width,) = config.weight_shapes(setup.game)
        self.depth = len(layers)
        self.hidden_matrices = [f"{layer}.weight" for layer in range(self.depth)]
        # A GPU keeps the dense product, which needs no sort and fewer launches.
        self.sparse_features = None
        if setup.sparse_features and config.network == "mlp" and layers and not setup.device.asynchronous:
            self.sparse_features = setup.sparse_features
            self.transposed = ("0.weight",)  # so that an input's weights lie side by side

        gain = init.calculate_gain("tanh" if config.activation == "tanh" else "relu")
        tensors = {}
        for layer, shape in enumerate(layers):
            tensors[f"{layer}.weight"] = self._initial(shape, gain, setup.generator)
            tensors[f"{layer}.bias"] = torch.zeros(shape[0])
            if config.layer_norm:
                tensors[f"{layer}.norm.weight"] = torch.ones(shape[0])
                tensors[f"{layer}.norm.bias"] = torch.zeros(shape[0])
        head = self._initial((len(output_scales), width), 1, setup.generator)
        tensors["head.weight"] = head * torch.tensor(output_scales)[:, None]
        tensors["head.bias"] = torch.zeros(len(output_scales))
        super().__init__(tensors, {}, setup.observation.device)

    def _initial(self, shape: tuple[int, ...], gain: float, generator: torch.Generator) -> Tensor:
        weight = torch.empty(shape)
        if self.config.init == "orthogonal":
            return init.orthogonal_(weight, gain, generator=generator)
        if self.config.init == "xavier":
            return init.xavier_normal_(weight, generator=generator)
        return init.kaiming_normal_(weight, nonlinearity="relu", generator=generator)

    def _product(self, weight: Tensor, layer: int, hidden: Tensor) -> Tensor:
        """The first layer is given the stored observations."""
        if layer == 0 and self.sparse_features:
            index, value = self.sparse_features(hidden)
            return SparseProduct.apply(index, value * self.config.input_scale, weight.T)
        if layer == 0:
            hidden = self._input(hidden)
        if weight.dim() == 4:
            return functional.conv2d(hidden.to(self.dtype), weight.to(self.dtype), stride=self.config.conv[layer][2])
        return hidden.flatten(1).to(self.dtype) @ weight.to(self.dtype).T

    def _layer(self, named: dict[str, Tensor], layer: int, hidden: Tensor) -> Tensor:
        """Gives (batch, units) or (batch, channels, height, width)."""
        hidden = self._product(named[f"{layer}.weight"], layer, hidden).float().movedim(1, -1) + named[f"{layer}.bias"]
        if self.config.layer_norm:
            hidden = layer_norm(hidden) * named[f"{layer}.norm.weight"] + named[f"{layer}.norm.bias"]
        return ACTIVATIONS[self.config.activation](hidden).movedim(-1, 1)

    def _input(self, observation: Tensor) -> Tensor:
        return self.features(observation).float() * self.config.input_scale

    def forward(self, weights: Tensor, buffers: Buffers, observation: Tensor, training: bool) -> Tensor:
        named = self.named(weights)
        hidden = observation if self.depth else self._input(observation)
        for layer in range(self.depth):
            hidden = self._layer(named, layer, hidden)
        # In float32 always: the gaps between Q values are smaller than bfloat16 can tell.
        return named["head.weight"] @ hidden.flatten(1).T + named["head.bias"][:, None]

    def diagnose(self, observations: Tensor) -> Metrics:
        """The fraction of hidden units, or channels, that no observation turns on."""
        if self.config.activation == "tanh" or not self.depth:
            return {}
        named = self.named(self.weights)
        hidden = observations[:: max(1, len(observations) // self.diagnosed)]
        dead = []
        for layer in range(self.depth):
            hidden = self._layer(named, layer, hidden)
            dead.append(hidden.movedim(1, 0).flatten(1).amax(1) <= 0)
        return {"dead_relus": torch.cat(dead).float().mean()}
