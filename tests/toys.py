"""Games small enough to reason about, written as a user would add one."""

from typing import NamedTuple

import gymnasium
import numpy as np
import torch

from smartpong.config.games import Axis, GameConfig
from smartpong.games.base import TensorGame, as_rows
from smartpong.games.episodes import Outcome


class RecallConfig(GameConfig):
    implementation = "tests.toys:Recall"
    id: str = "recall"
    image: bool = False

    action_names = property(lambda self: ("a", "b", "c"))
    shape = property(lambda self: (1, 6, 6) if self.image else (3,))
    axes = property(lambda self: {"cue": Axis(0, -1.5, 1.5, 3), "turn": Axis(1, 0, 1, 2), "right": Axis(2, 0, 1, 2)})


class Cue(NamedTuple):
    cue: torch.Tensor
    turn: torch.Tensor
    right: torch.Tensor


class Recall(TensorGame):
    """The action must match a cue. The reward comes a step later, so credit has to travel back."""

    def reset(self, noise):
        return Cue((noise[0] * 3).floor(), torch.zeros_like(noise[0]), torch.zeros_like(noise[0]))

    def transition(self, state, action, noise):
        after = Cue(state.cue, state.turn + 1, (action == state.cue).float() * (state.turn == 0))
        return after, Outcome(reward=state.right, terminated=state.turn == 1)

    def observation(self, state):
        return as_rows([state.cue - 1, state.turn, state.right])

    def features(self, observation):
        return observation.repeat(1, 12).view(-1, 1, 6, 6) if self.config.image else observation


class Counter(gymnasium.Env):
    """Shows its episode and step. Odd episodes end after three steps; even ones run into a time limit of five."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2, start=7)
    episode = 0

    def reset(self, *, seed=None, options=None):
        self.episode, self.count = 1 if seed is not None else self.episode + 1, 0
        return np.array([self.episode, 0], np.float32), {}

    def step(self, action):
        assert action in self.action_space
        self.count += 1
        return np.array([self.episode, self.count], np.float32), 1.0, self.episode % 2 and self.count == 3, False, {}


gymnasium.register("Counter-v0", Counter, max_episode_steps=5)
