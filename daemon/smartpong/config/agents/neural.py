"""What the learners with a network share."""

import math
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from smartpong.config.agents import AgentConfig, Gamma, Rate
from smartpong.config.base import Count, Counts, Number, Param, parse_list
from smartpong.config.games import GameConfig
from smartpong.config.schedules import Linear, Scheduled
from smartpong.core.errors import SmartPongError

MAX_WEIGHTS = 100_000_000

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


class NeuralConfig(AgentConfig):
    gamma: Gamma = 0.99
    lr: Rate = Linear(start=5e-3, end=0)
    network: Annotated[
        Literal["mlp", "cnn"], Param("mlp is dense layers only. cnn puts convolutions first, and needs an image.")
    ] = "mlp"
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

    def shapes(self, game: GameConfig) -> list[tuple[int, ...]]:
        """The weight shape of each hidden layer, then the width of the last as (width,)."""
        shapes: list[tuple[int, ...]] = []
        size = game.shape
        for channels, kernel, stride in self.conv if self.network == "cnn" else ():
            if kernel > min(size[1:]):
                raise SmartPongError(f"agent.conv has a kernel of {kernel} for an image of {size[1]} x {size[2]}.")
            shapes.append((channels, size[0], kernel, kernel))
            size = (channels, *((side - kernel) // stride + 1 for side in size[1:]))
        widths = [math.prod(size), *self.hidden]
        return [*shapes, *((width, inputs) for inputs, width in pairwise(widths)), (widths[-1],)]

    def memory_bytes(self, game: GameConfig) -> int:
        # Weights with their gradient and two moments, and the input of a batch of all envs.
        floats = 4 * sum(map(math.prod, self.shapes(game))) + game.envs * (math.prod(game.shape) + sum(self.hidden))
        return super().memory_bytes(game) + 4 * floats

    def layout(self, game: GameConfig) -> object:
        return super().layout(game), game.shape, self.shapes(game), self.layer_norm

    def check(self, game: GameConfig) -> None:
        if self.network == "cnn" and len(game.shape) != 3:
            raise SmartPongError(f"A cnn needs an image, and this {game.id} gives a row of numbers. Use network=mlp.")
        weights = sum(map(math.prod, self.shapes(game)))
        if weights > MAX_WEIGHTS:
            raise SmartPongError(f"The network has {weights:,} weights; the limit is {MAX_WEIGHTS:,}. Lower hidden.")


class MinibatchConfig(NeuralConfig):
    lam: Lambda = 0.95
    minibatches: Minibatches = 8
    epochs: Epochs = 1
    keep: Annotated[
        Number,
        Param(
            "The share of a rollout to learn from, drawn by surprise, down to 64 steps a minibatch. Less is faster.",
            *(0, 1, (0.2, 1)),
            open_low=True,
        ),
    ] = 1.0

    def check(self, game: GameConfig) -> None:
        super().check(game)
        if game.envs * self.rollout % self.minibatches:
            raise SmartPongError(
                f"A rollout of {game.envs} envs x {self.rollout} steps does not split into {self.minibatches} equal "
                f"minibatches. Try minibatches={math.gcd(game.envs * self.rollout, self.minibatches)}."
            )
