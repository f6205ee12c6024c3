"""smartpong train pong-ppo network=my_nets:Net"""

import math

from torch import nn

WIDTH = 64


class Net(nn.Module):
    """An MLP with a residual block."""

    def __init__(self, observation_shape, outputs):
        super().__init__()
        self.embed = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(observation_shape), WIDTH), nn.ReLU())
        self.block = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.head = nn.Linear(WIDTH, outputs)
        nn.init.orthogonal_(self.head.weight, gain=0.01)  # so that a new policy is close to uniform

    def forward(self, observation):
        hidden = self.embed(observation)
        return self.head(hidden + self.block(hidden))
