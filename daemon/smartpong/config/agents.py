"""The learners' parameters. A parameter that several share is declared once, and each gives it its own default."""

import math
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from smartpong.config.base import Count, Counts, Model, Number, Param, parse_inline, parse_list
from smartpong.config.games import Axis, GameConfig
from smartpong.config.schedules import Linear, Scheduled
from smartpong.core.errors import SmartPongError, unknown

MAX_WEIGHTS = 100_000_000
MAX_TABLE = 200_000_000

Rollout = Annotated[
    Count, Param("Steps that each env plays between updates. More gives longer returns, less often.", 1, 4096, (4, 128))
]
Gamma = Annotated[
    Scheduled,
    Param(
        "The discount. More makes the agent care about later rewards, and makes learning noisier.",
        *(0, 1, (0.9, 0.999)),
        open_high=True,
        live=True,
    ),
]
Rate = Annotated[
    Scheduled,
    Param("The learning rate. More learns faster, until it unsettles. 0 freezes.", 0, 1, (1e-4, 0.1), live=True),
]
Lambda = Annotated[
    Scheduled,
    Param("More trusts rewards over estimates: 0 is one-step TD, 1 is Monte-Carlo.", 0, 1, (0.5, 0.95), live=True),
]
Entropy = Annotated[
    Scheduled,
    Param("The bonus for an undecided policy. More explores longer and plays looser.", 0, 1, (0, 0.05), live=True),
]
Epsilon = Annotated[
    Scheduled,
    Param("The chance of a random action. More explores more and plays worse.", 0, 1, (0, 0.1), live=True),
]
Minibatches = Annotated[
    Count, Param("Gradient steps that a rollout is split into. More makes each smaller and noisier.", 1, 1024, (1, 16))
]
Epochs = Annotated[
    Count, Param("Passes over a rollout. More learns more from each step, and takes longer.", 1, 64, (1, 4))
]
LayerNorm = Annotated[bool, Param("Normalises each hidden layer, which steadies value learning at some cost in speed.")]


class AgentConfig(Model):
    implementation: ClassVar[str]  # "module:Class", built with (config, setup)
    summary: ClassVar[str]
    outputs: ClassVar[str] = "probability"  # what a replay shows for each action

    id: str
    rollout: Rollout = 16

    @property
    def learns_off_policy(self) -> bool:
        """Whether it can learn from play that is not its own."""
        return False

    def check(self, game: GameConfig) -> None:
        """Refuses a game that this learner cannot play as configured."""

    def layout(self, game: GameConfig) -> object:
        """What must be equal for a checkpoint to load."""
        return game.action_names

    def memory_bytes(self, game: GameConfig) -> int:
        """A low estimate of the memory that training needs."""
        return (
            game.envs * self.rollout * (2 * max(1, game.stack) * game.stored_bytes + 8 * len(game.action_names) + 100)
        )


class RandomConfig(AgentConfig):
    implementation = "smartpong.agents.random:Random"
    summary = "Presses buttons at random: the baseline."

    id: str = "random"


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
        Literal["adam", "rmsprop", "sgd"],
        Param("sgd follows the gradient, rmsprop scales it per weight, and adam adds momentum to that."),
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

    def check(self, game: GameConfig) -> None:
        super().check(game)
        if game.envs * self.rollout % self.minibatches:
            raise SmartPongError(
                f"A rollout of {game.envs} envs x {self.rollout} steps does not split into {self.minibatches} equal "
                f"minibatches. Try minibatches={math.gcd(game.envs * self.rollout, self.minibatches)}."
            )


class ExplorationConfig(AgentConfig):
    outputs = "Q"

    exploration: Annotated[
        Literal["epsilon-greedy", "softmax"],
        Param("epsilon-greedy takes the best action or a random one. softmax favours actions by their Q values."),
    ] = "epsilon-greedy"
    epsilon: Epsilon = Linear(start=0.3, end=0.005, fraction=0.5)
    temperature: Annotated[
        Scheduled,
        Param("For softmax. More evens out the choice of action.", 0, 1e6, (0.1, 2), open_low=True, live=True),
    ] = 1.0
    softmax_epsilon: Annotated[
        Scheduled,
        Param("For softmax: the chance of a random action. More explores more.", 0, 1, (0, 0.1), live=True),
    ] = 0.0

    @property
    def learns_off_policy(self) -> bool:
        return getattr(self, "off_policy", True)


class ReinforceConfig(NeuralConfig):
    implementation = "smartpong.agents.reinforce:Reinforce"
    summary = "Monte-Carlo policy gradient."

    id: str = "reinforce"
    rollout: Rollout = 32
    gamma: Gamma = 0.985
    lr: Rate = Linear(start=2.5e-3, end=0)
    layer_norm: LayerNorm = True
    entropy: Entropy = Linear(start=0.02, end=0)
    batch_episodes: Annotated[
        Count,
        Param(
            "Episodes to a gradient step; 0 steps after every rollout. More is steadier and slower.", 0, 1e6, (0, 10)
        ),
    ] = 0


class A2CConfig(MinibatchConfig):
    implementation = "smartpong.agents.a2c:A2C"
    summary = "Advantage actor-critic."

    id: str = "a2c"
    rollout: Rollout = 8
    minibatches: Minibatches = 1
    entropy: Entropy = 0.01
    value_weight: Annotated[
        Scheduled,
        Param("The critic's share of the loss. More fits values at the policy's cost.", 0, 100, (0.25, 2), live=True),
    ] = 2.0


class PPOConfig(A2CConfig):
    implementation = "smartpong.agents.ppo:PPO"
    summary = "Proximal policy optimisation: an actor-critic that limits each update."

    id: str = "ppo"
    rollout: Rollout = 16
    minibatches: Minibatches = 8
    gamma: Gamma = 0.995
    lr: Rate = Linear(start=1e-2, end=0)
    clip: Annotated[
        Scheduled,
        Param("How far an update may move an action's odds. More allows bolder updates.", 0, 1, (0.1, 0.3), live=True),
    ] = 0.2


class TDLambdaConfig(MinibatchConfig, ExplorationConfig):
    implementation = "smartpong.agents.td_lambda:TDLambda"
    summary = "Neural Sarsa(lambda), or Q(lambda) with off_policy. With layer norm and minibatches that is PQN."

    id: str = "td-lambda"
    gamma: Gamma = 0.985
    lam: Lambda = 0.8
    layer_norm: LayerNorm = True
    off_policy: Annotated[
        bool, Param("Learns the value of the best next action (Q-learning), not of the one taken (Sarsa).")
    ] = False


class DQNConfig(NeuralConfig, ExplorationConfig):
    implementation = "smartpong.agents.dqn:DQN"
    summary = "Deep Q-learning with a replay memory and a target network."

    id: str = "dqn"
    rollout: Rollout = 4
    gamma: Gamma = 0.985
    lr: Rate = Linear(start=2e-3, end=0)
    layer_norm: LayerNorm = True
    replay: Annotated[bool, Param("Learns from a memory of old steps. Without it, only from the newest.")] = True
    memory: Annotated[
        Count, Param("Steps that the replay memory holds. More mixes in older play.", 1, 1e9, (1e5, 1e6))
    ] = 250_000
    warmup: Annotated[
        Count, Param("Steps played before learning starts. More gives the first batches variety.", 0, 1e9, (0, 50_000))
    ] = 20_000
    batch: Annotated[
        Count, Param("Steps in a gradient step. More is steadier and slower.", 1, 1_000_000, (32, 4096))
    ] = 1024
    updates: Annotated[
        Count, Param("Gradient steps after each rollout. More reuses each step more often.", 1, 1024, (1, 8))
    ] = 4
    target_every: Annotated[
        Count,
        Param("Gradient steps between copies to the target network. More is steadier and slower.", 1, 1e6, (10, 1000)),
    ] = 50
    n_step: Annotated[
        Count, Param("Rewards summed before bootstrapping. More spreads credit faster, with bias.", 1, 32, (1, 5))
    ] = 3
    double: Annotated[bool, Param("The online network picks the next action, which curbs overestimates.")] = True
    dueling: Annotated[bool, Param("Learns a state's value and each action's advantage apart.")] = False
    loss: Annotated[Literal["mse", "huber"], Param("huber counts errors above 1 linearly, not squared.")] = "mse"

    conservative: Annotated[
        Scheduled,
        Param(
            "CQL, for a dataset: lowers Q for actions not in it. More stays nearer to its player.",
            0,
            100,
            (0, 0.1),
            live=True,
        ),
    ] = 0.0

    def layout(self, game: GameConfig) -> object:
        return super().layout(game), self.dueling

    def memory_rows(self, game: GameConfig) -> int:
        """The memory's length in steps of all envs. The least holds one rollout and the steps around it."""
        return max(self.memory // game.envs if self.replay else 0, self.rollout + self.n_step + game.stack)

    def memory_bytes(self, game: GameConfig) -> int:
        return super().memory_bytes(game) + self.memory_rows(game) * game.envs * (game.stored_bytes + 20)


class QTableConfig(ExplorationConfig):
    implementation = "smartpong.agents.qtable:QTable"
    summary = "Tabular Q-learning over a discretised state."

    id: str = "qtable"
    rollout: Rollout = 4
    gamma: Gamma = 0.985
    lr: Rate = Linear(start=0.3, end=0.01)
    bins: Annotated[
        dict[str, Count],
        BeforeValidator(parse_inline),
        Param("Bins for each value of the state, such as {ball_x = 8}. More plays finer and fills slower.", 1, 4096),
    ] = {}

    def grid(self, game: GameConfig) -> list[Axis]:
        return [axis._replace(bins=self.bins.get(name, axis.bins)) for name, axis in game.axes.items()]

    def layout(self, game: GameConfig) -> object:
        return super().layout(game), self.grid(game)

    def entries(self, game: GameConfig) -> int:
        return math.prod(axis.bins for axis in self.grid(game)) * len(game.action_names)

    def check(self, game: GameConfig) -> None:
        if not game.axes:
            raise SmartPongError(f"A Q table needs a few bounded numbers, which this {game.id} does not give. Use dqn.")
        for name in self.bins.keys() - game.axes.keys():
            raise unknown("state value for agent.bins called", name, game.axes)
        if self.entries(game) > MAX_TABLE:
            raise SmartPongError(
                f"The table has {self.entries(game):,} entries; the limit is {MAX_TABLE:,}. Lower bins."
            )

    def memory_bytes(self, game: GameConfig) -> int:
        return super().memory_bytes(game) + 8 * self.entries(game)
