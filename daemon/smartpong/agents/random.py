"""The baseline: every action is as likely as any other, in evaluation too."""

import torch
from torch import Tensor

from smartpong.config.agents import RandomConfig
from smartpong.core.agent import Agent, Decision, Metrics, Rollout, Setup


class Random(Agent):
    def __init__(self, config: RandomConfig, setup: Setup) -> None:
        self.actions = len(setup.game.action_names)

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        probabilities = chance.new_full((self.actions, len(chance)), 1 / self.actions)
        return Decision((chance * self.actions).long(), probabilities, torch.zeros_like(chance))

    def exploit(self, observation: Tensor, chance: Tensor) -> Decision:
        return self.act(observation, chance)

    def update(self, rollout: Rollout) -> Metrics:
        return {}
