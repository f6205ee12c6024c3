"""The learners of each action's probability."""

from typing import Annotated

from smartpong.config.agents import Gamma, Rate, RolloutLength
from smartpong.config.agents.neural import LayerNorm, MinibatchConfig, Minibatches, NeuralConfig
from smartpong.config.base import Count, Param
from smartpong.config.schedules import Linear, Scheduled

Entropy = Annotated[
    Scheduled,
    Param("The bonus for an undecided policy. More explores longer and plays looser.", 0, 1, (0, 0.05), live=True),
]


class ReinforceConfig(NeuralConfig):
    implementation = "smartpong.agents.reinforce:Reinforce"
    summary = "Monte-Carlo policy gradient."
    learns_while_acting = True

    id: str = "reinforce"
    rollout: RolloutLength = 32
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
    learns_while_acting = True

    id: str = "a2c"
    rollout: RolloutLength = 8
    minibatches: Minibatches = 1
    entropy: Entropy = 0.01
    value_weight: Annotated[
        Scheduled,
        Param("The weight of the critic's loss. More fits values at the policy's cost.", 0, 100, (0.25, 2), live=True),
    ] = 2.0


class PPOConfig(A2CConfig):
    implementation = "smartpong.agents.ppo:PPO"
    summary = "Proximal policy optimisation: an actor-critic that limits each update."
    learns_while_acting = True

    id: str = "ppo"
    rollout: RolloutLength = 16
    minibatches: Minibatches = 8
    gamma: Gamma = 0.995
    lr: Rate = Linear(start=1e-2, end=0)
    clip: Annotated[
        Scheduled,
        Param("How far an update may move an action's odds. More allows bolder updates.", 0, 1, (0.1, 0.3), live=True),
    ] = 0.2
