"""What the learners with a network share."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from smartpong.config.agents import AgentConfig, Gamma, Rate
from smartpong.config.base import Count, Counts, Number, Param, is_empty, parse_list
from smartpong.config.declaration import NetworkFacts
from smartpong.config.games import GameConfig
from smartpong.config.schedules import Linear, Scheduled
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import check_reference, is_reference

MAX_WEIGHTS = 100_000_000
LEAST_KEPT = 64  # steps of a minibatch: the statistics of fewer say too little
FLOATS_PER_WEIGHT = 8  # itself, its gradient and two moments, before and after a step
FLOATS_PER_UNIT = 3  # for each observation: before and after the activation, and a gradient
FLOATS_PER_NORMALISED_UNIT = 9

Lambda = Annotated[
    Scheduled,
    Param("More trusts rewards over estimates: 0 is one-step TD, 1 is Monte-Carlo.", 0, 1, (0.5, 0.95), live=True),
]
Minibatches = Annotated[
    Count, Param("Gradient steps that a rollout is split into. More makes each smaller and noisier.", 1, 1024, (1, 16))
]
Epochs = Annotated[
    Count, Param("Passes over a rollout. More learns more from each step, and takes longer.", 1, 64, (1, 4))
]
LayerNorm = Annotated[bool, Param("Normalises each hidden layer, which steadies value learning at some cost in speed.")]


def _network(value: object) -> str:
    text = str(value).strip()
    if is_reference(text):
        return check_reference(text)
    if text.lower() not in ("mlp", "cnn"):
        raise ValueError("must be mlp, cnn or your own module:Class")
    return text.lower()


class Layer(NamedTuple):
    weight: tuple[int, ...]  # shapes
    output: tuple[int, ...]


class NeuralConfig(AgentConfig):
    gamma: Gamma = 0.99
    lr: Rate = Linear(start=5e-3, end=0)
    network: Annotated[
        str,
        BeforeValidator(_network),
        Param(
            "mlp is dense layers only. cnn puts convolutions first, and needs an image. module:Class is your own.",
            forms="mlp, cnn, module:Class",
        ),
    ] = "mlp"
    network_facts: NetworkFacts | None = Field(None, exclude_if=is_empty)  # of a user's own
    hidden: Annotated[
        Counts,
        Field(max_length=32),
        Param("The widths of the dense layers. More can learn finer play, and is slower.", 1, 16384, (32, 512)),
    ] = (64, 64)
    conv: Annotated[
        tuple[tuple[Count, Count, Count], ...],
        BeforeValidator(parse_list),
        Field(min_length=1, max_length=32),
        Param("A cnn's layers, each [channels, kernel, stride]. More channels see more, and are slower.", 1, 1024),
    ] = ((16, 8, 4), (32, 4, 2))
    input_scale: Annotated[
        Number,
        Param(
            "Multiplies the input. More helps where it is nearly all zeros, as Pong's picture is.",
            0,
            1e3,
            (1, 16),
            open_low=True,
        ),
    ] = 1.0
    normalize_observations: Annotated[
        bool, Param("Standardises each input by its mean and deviation so far, which are saved with the weights.")
    ] = False
    normalize_rewards: Annotated[
        bool, Param("Divides rewards by the typical size of the returns so far, so that their unit does not matter.")
    ] = False
    activation: Annotated[
        Literal["relu", "leaky-relu", "tanh"],
        Param("The hidden units. relu is fastest, leaky-relu cannot die, and tanh is bounded."),
    ] = "relu"
    init: Annotated[Literal["orthogonal", "xavier", "he"], Param("How the first weights are drawn.")] = "orthogonal"
    layer_norm: LayerNorm = False
    optimizer: Annotated[
        Literal["adam", "muon", "rmsprop", "sgd"],
        Param("sgd follows the gradient, rmsprop scales it per weight, adam adds momentum, and muon evens out layers."),
    ] = "adam"
    weight_decay: Annotated[
        Scheduled,
        Param("Shrinks weights by lr times this at each step. More keeps them smaller.", 0, 1, (0, 1e-3), live=True),
    ] = 0.0
    max_grad_norm: Annotated[
        Scheduled,
        Param(
            "Longer gradients are cut to this. More allows rare large steps. 0 is off.", 0, 1e6, (0.5, 10), live=True
        ),
    ] = 0.5

    @property
    def classes(self) -> tuple[str, ...]:
        return self.id, self.network

    def idle_keys(self) -> set[str]:
        unused = {"mlp": {"conv"}, "cnn": set()}.get(
            self.network, {"conv", "hidden", "activation", "init", "layer_norm"}
        )
        return super().idle_keys() | unused

    def hidden_layers(self, game: GameConfig) -> list[Layer]:
        """The hidden layers of a built-in network."""
        layers = []
        size = game.shape
        for channels, kernel, stride in self.conv if self.network == "cnn" else ():
            if kernel > min(size[1:]):
                raise SmartPongError(f"agent.conv has a kernel of {kernel} for an image of {size[1]} x {size[2]}.")
            output = (channels, *((side - kernel) // stride + 1 for side in size[1:]))
            layers.append(Layer(weight=(channels, size[0], kernel, kernel), output=output))
            size = output
        for width in self.hidden:
            layers.append(Layer(weight=(width, math.prod(size)), output=(width,)))
            size = (width,)
        return layers

    def weight_shapes(self, game: GameConfig) -> list[tuple[int, ...]]:
        """The weight shape of each hidden layer, then the width of the last as (width,)."""
        layers = self.hidden_layers(game)
        width = math.prod(layers[-1].output if layers else game.shape)
        return [*(layer.weight for layer in layers), (width,)]

    def network_size(self, game: GameConfig) -> NetworkFacts:
        if self.network_facts:
            return self.network_facts
        layers = self.hidden_layers(game)
        return NetworkFacts(
            weights=sum(map(math.prod, self.weight_shapes(game))),
            units=sum(math.prod(layer.output) for layer in layers),
            multiply_adds=sum(math.prod(layer.weight) * math.prod(layer.output[1:]) for layer in layers),
        )

    def multiply_adds(self, game: GameConfig) -> int:
        return self.network_size(game).multiply_adds

    def update_batch(self, game: GameConfig) -> int:
        """The observations that go through the network in one gradient step."""
        return game.envs * self.rollout

    def memory_bytes(self, game: GameConfig) -> int:
        size = self.network_size(game)
        # A stack is drawn or converted as floats, and then becomes the network's input.
        frame = math.prod(game.shape[1:])
        inputs = game.stack * frame + math.prod(game.shape)
        observations = max(game.envs, self.update_batch(game))
        per_unit = FLOATS_PER_NORMALISED_UNIT if self.layer_norm else FLOATS_PER_UNIT
        floats = FLOATS_PER_WEIGHT * size.weights + observations * (inputs + per_unit * size.units)
        return super().memory_bytes(game) + 4 * floats

    def layout(self, game: GameConfig) -> object:
        shared = super().layout(game), game.shape, self.normalize_observations, self.normalize_rewards
        if self.network_facts:
            return shared, self.network, self.network_facts.weights
        return shared, self.weight_shapes(game), self.layer_norm

    def check(self, game: GameConfig) -> None:
        if self.network == "cnn" and len(game.shape) != 3:
            raise SmartPongError(f"A cnn needs an image, and this {game.id} gives a row of numbers. Use network=mlp.")
        weights = self.network_size(game).weights
        if weights > MAX_WEIGHTS:
            raise SmartPongError(f"The network has {weights:,} weights; the limit is {MAX_WEIGHTS:,}. Lower hidden.")


class MinibatchConfig(NeuralConfig):
    lam: Lambda = 0.95
    minibatches: Minibatches = 8
    epochs: Epochs = 1
    keep: Annotated[
        Number,
        Param(
            "The fraction of a rollout to learn from, drawn by error, down to 64 steps a minibatch. Less is faster.",
            *(0, 1, (0.2, 1)),
            open_low=True,
        ),
    ] = 1.0

    def update_batch(self, game: GameConfig) -> int:
        steps = game.envs * self.rollout
        return min(steps // self.minibatches, max(LEAST_KEPT, round(steps * self.keep / self.minibatches)))

    def check(self, game: GameConfig) -> None:
        super().check(game)
        if game.envs * self.rollout % self.minibatches:
            raise SmartPongError(
                f"A rollout of {game.envs} envs x {self.rollout} steps does not split into {self.minibatches} equal "
                f"minibatches. Try minibatches={math.gcd(game.envs * self.rollout, self.minibatches)}."
            )
