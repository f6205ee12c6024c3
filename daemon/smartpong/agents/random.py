"""The baseline: every action is as likely as any other, in evaluation too."""

import torch
from torch import Tensor

from smartpong.config.agents import RandomConfig
from smartpong.core.agent import Agent, Decision, Metrics, Rollout, Setup


class Random(Agent):
    config: RandomConfig

    def __init__(self, config: RandomConfig, setup: Setup) -> None:
        self.actions = len(setup.game.action_names)

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        probabilities = uniform.new_full((self.actions, len(uniform)), 1 / self.actions)
        return Decision((uniform * self.actions).long(), probabilities, torch.zeros_like(uniform))

    def act_greedy(self, observation: Tensor, uniform: Tensor) -> Decision:
        return self.act(observation, uniform)

    def update(self, rollout: Rollout) -> Metrics:
        return {}
