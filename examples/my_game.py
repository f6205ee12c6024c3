"""smartpong train pong-ppo game=my_game:Catch steps=3M"""

from typing import Annotated, NamedTuple

import torch
from torch import Tensor

from smartpong import extend as sp


class Config(sp.GameConfig):
    size: Annotated[int, sp.Param("The board's side. More makes games longer.", low=3, high=50)] = 7
    wind: Annotated[sp.Scheduled, sp.Param("The chance that the ball drifts right.", low=0, high=1, live=True)] = 0.0

    @property
    def action_names(self):
        return "left", "stay", "right"


class State(NamedTuple):
    x: Tensor  # each (envs,)
    y: Tensor
    paddle: Tensor


class Catch(sp.TensorGame):
    """Move a paddle under a falling ball."""

    config: Config
    uniforms_per_step = 1  # the rows of `noise`

    def reset(self, noise):
        zero = torch.zeros_like(noise[0])
        return State(x=(noise[0] * self.config.size).floor(), y=zero, paddle=zero + self.config.size // 2)

    def transition(self, state, action, noise):
        last = self.config.size - 1
        drifts = noise[0] < self.live["wind"]
        x = torch.where(drifts, state.x + 1, state.x).clamp(max=last)
        after = State(x=x, y=state.y + 1, paddle=(state.paddle + action - 1).clamp(0, last))
        landed = after.y == last
        caught = landed & (after.paddle == after.x)
        return after, sp.Outcome(reward=caught.float(), terminated=landed)

    def observation(self, state):
        return sp.as_rows([(state.x - state.paddle) / self.config.size, state.y / self.config.size])

    def scene(self, render_state):
        x, y, paddle = render_state
        size = self.config.size
        boxes = [sp.Box(paddle, size - 1, 1, 1, "#5fd75f"), sp.Box(x, y, 1, 1, "#eeeeee")]
        return sp.Scene(width=size, height=size, aspect=1, background="#1c1c1c", boxes=boxes, labels=[])
