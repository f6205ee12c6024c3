"""Proximal policy optimisation (Schulman et al., 2017): the actor-critic of a2c.py with a clipped objective."""

import torch
from torch import Tensor

from smartpong.agents.a2c import A2C
from smartpong.config.agents.policy import PPOConfig


class PPO(A2C[PPOConfig]):
    def objective(self, log_probability: Tensor, ratio: Tensor, advantage: Tensor) -> Tensor:
        """Moving an action's probability more than `clip` from what it was in play earns nothing further.

        That makes it safe to take many gradient steps on one rollout.
        """
        clip = self.live["clip"]
        return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
