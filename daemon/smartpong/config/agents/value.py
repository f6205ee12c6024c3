"""The learners of each action's value."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator

from smartpong.config.agents import AgentConfig, Gamma, Rate, RolloutLength
from smartpong.config.agents.neural import Lambda, LayerNorm, MinibatchConfig, NeuralConfig
from smartpong.config.base import Count, Param, parse_inline
from smartpong.config.games import Axis, GameConfig
from smartpong.config.schedules import Linear, Scheduled
from smartpong.core.errors import SmartPongError, unknown

MAX_TABLE = 200_000_000

Epsilon = Annotated[
    Scheduled,
    Param("The chance of a random action. More explores more and plays worse.", 0, 1, (0, 0.1), live=True),
]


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

    def idle_keys(self) -> set[str]:
        return super().idle_keys() | (
            {"epsilon"} if self.exploration == "softmax" else {"temperature", "softmax_epsilon"}
        )


class TDLambdaConfig(MinibatchConfig, ExplorationConfig):
    implementation = "smartpong.agents.td_lambda:TDLambda"
    summary = "Neural Sarsa(lambda), or Q(lambda) with off_policy. With layer norm and minibatches that is PQN."
    learns_while_acting = True

    id: str = "td-lambda"
    gamma: Gamma = 0.985
    lam: Lambda = 0.8
    layer_norm: LayerNorm = True
    off_policy: Annotated[
        bool, Param("Learns the value of the best next action (Q-learning), not of the one taken (Sarsa).")
    ] = False

    @property
    def learns_off_policy(self) -> bool:  # type: ignore[override]
        return self.off_policy


class DQNConfig(NeuralConfig, ExplorationConfig):
    implementation = "smartpong.agents.dqn:DQN"
    summary = "Deep Q-learning with a replay memory and a target network."
    learns_off_policy = True
    learns_while_acting = True

    id: str = "dqn"
    rollout: RolloutLength = 4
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

    def idle_keys(self) -> set[str]:
        return super().idle_keys() | (set() if self.replay else {"memory"})

    def layout(self, game: GameConfig) -> object:
        return super().layout(game), self.dueling

    def update_batch(self, game: GameConfig) -> int:
        return self.batch

    def memory_rows(self, game: GameConfig) -> int:
        """The memory's length in steps of all envs. The least holds one rollout and the steps around it."""
        return max(self.memory // game.envs if self.replay else 0, self.rollout + self.n_step + game.stack)

    def memory_bytes(self, game: GameConfig) -> int:
        return super().memory_bytes(game) + self.memory_rows(game) * game.envs * (game.stored_bytes + 20)


class QTableConfig(ExplorationConfig):
    implementation = "smartpong.agents.qtable:QTable"
    summary = "Tabular Q-learning over a discretised state."
    learns_off_policy = True
    learns_while_acting = True

    id: str = "qtable"
    rollout: RolloutLength = 4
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
            raise SmartPongError(
                f"A Q table needs a few indexes or bounded numbers, which this {game.id} does not give. Use dqn."
            )
        for name in self.bins.keys() - game.axes.keys():
            raise unknown("state value for agent.bins called", name, game.axes)
        if self.entries(game) > MAX_TABLE:
            raise SmartPongError(
                f"The table has {self.entries(game):.3g} entries; the limit is {MAX_TABLE:,}. Lower bins, or use dqn."
            )

    def memory_bytes(self, game: GameConfig) -> int:
        return super().memory_bytes(game) + 8 * self.entries(game)
