"""All that a learner or a tensor game of your own needs to import. docs/extending.md shows how."""

from smartpong.agents.a2c import A2C
from smartpong.agents.dqn import DQN
from smartpong.agents.neural import LOGIT_SCALE, Q_SCALE, VALUE_SCALE, NeuralAgent
from smartpong.agents.parts.actions import entropy_of, explore, greedy, pick, sample
from smartpong.agents.parts.network import Forward, Network
from smartpong.agents.parts.optimizer import Optimizer
from smartpong.agents.parts.replay import ReplayMemory, Transitions
from smartpong.agents.parts.returns import discounted_returns, gae, lambda_returns
from smartpong.agents.parts.sampling import Minibatch, flatten, make_sampler, take
from smartpong.agents.parts.weighted import explained_variance, normalise_weights, standardise, weighted_mean
from smartpong.agents.ppo import PPO
from smartpong.agents.reinforce import Reinforce
from smartpong.agents.td_lambda import TDLambda
from smartpong.config.agents import AgentConfig
from smartpong.config.agents.neural import MinibatchConfig, NeuralConfig
from smartpong.config.agents.policy import A2CConfig, PPOConfig, ReinforceConfig
from smartpong.config.agents.value import DQNConfig, ExplorationConfig, TDLambdaConfig
from smartpong.config.base import Param
from smartpong.config.games import Axis, GameConfig
from smartpong.config.schedules import Linear, Scheduled
from smartpong.core.agent import Agent, Decision, Metrics, Rollout, Setup
from smartpong.core.scene import Box, Label, Scene
from smartpong.games.base import TensorGame, as_rows
from smartpong.games.episodes import Outcome

__all__ = [
    "A2C",
    "DQN",
    "LOGIT_SCALE",
    "PPO",
    "Q_SCALE",
    "VALUE_SCALE",
    "A2CConfig",
    "Agent",
    "AgentConfig",
    "Axis",
    "Box",
    "DQNConfig",
    "Decision",
    "ExplorationConfig",
    "Forward",
    "GameConfig",
    "Label",
    "Linear",
    "Metrics",
    "Minibatch",
    "MinibatchConfig",
    "Network",
    "NeuralAgent",
    "NeuralConfig",
    "Optimizer",
    "Outcome",
    "PPOConfig",
    "Param",
    "Reinforce",
    "ReinforceConfig",
    "ReplayMemory",
    "Rollout",
    "Scene",
    "Scheduled",
    "Setup",
    "TDLambda",
    "TDLambdaConfig",
    "TensorGame",
    "Transitions",
    "as_rows",
    "discounted_returns",
    "entropy_of",
    "explained_variance",
    "explore",
    "flatten",
    "gae",
    "greedy",
    "lambda_returns",
    "make_sampler",
    "normalise_weights",
    "pick",
    "sample",
    "standardise",
    "take",
    "weighted_mean",
]
