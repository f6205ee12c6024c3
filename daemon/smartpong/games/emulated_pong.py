"""Pong on the real emulator, read from its RAM or its screen into the replica's terms."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from smartpong.config.games.pong import EmulatedPongConfig
from smartpong.core.scene import Scene
from smartpong.games import pong_pixels, pong_view
from smartpong.games.base import Outcome
from smartpong.games.consoles import InTurn, NativeAtari, Results, atari_options
from smartpong.games.hosted import HostedGame
from smartpong.games.pong_rules import Court
from smartpong.tensors.compiler import Compiler

ADDRESSES = {"timer": 11, "opponent_score": 13, "player_score": 14, "x": 49, "y": 54, "opponent": 50, "player": 51}
SIGNED_ADDRESSES = {"vx": 58, "vy": 56}


def read_court(ram: Tensor) -> Court:
    """The values that RAM, (envs, 128) bytes, holds. The others are 0."""
    cells = ram.int().T
    values = {name: cells[address] for name, address in ADDRESSES.items()}
    values |= {name: (cells[address] ^ 128) - 128 for name, address in SIGNED_ADDRESSES.items()}
    return Court(**dict.fromkeys(Court._fields, torch.zeros_like(cells[0])) | values)


class EmulatedPong(HostedGame[EmulatedPongConfig]):
    def __init__(self, config: EmulatedPongConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        options = atari_options(config.frameskip, config.sticky)
        self.singles: list[Any] = [
            gymnasium.make(config.id, obs_type="grayscale" if config.stack else "ram", **options).unwrapped
            for _ in range(0 if config.native else config.envs)
        ]
        native = config.native and NativeAtari(config.id, config.envs, config.emulator_threads, options, None)
        super().__init__(config, seed, device, native or InTurn(self.singles))

    def restart(self) -> None:
        self.court: Court | None = None
        super().restart()

    def buttons(self, action: Tensor) -> Tensor:
        self.chosen = pong_view.console_action(action, self.config)
        return self.chosen

    def perceive(self, frames: np.ndarray) -> Tensor:
        if self.singles:
            ram = np.stack([env.ale.getRAM() for env in self.singles]) if self.config.stack else frames
            court = read_court(torch.from_numpy(ram))
            if self.court:
                history = {"chosen": self.chosen, "moved": court.player - self.court.player}
                court = court._replace(**{name: value * (self.accounts.ended == 0) for name, value in history.items()})
            self.court = court
            if not self.config.stack:
                return pong_view.state_observation(court)
        return pong_pixels.count_foreground(torch.from_numpy(frames), self.config.size)

    def judge(self, results: Results) -> Outcome:
        gain, over, cut = map(torch.from_numpy, results[1:])
        reward = pong_view.shaped(gain, self.court, self.config) if self.court else gain
        return Outcome(gain=gain, points=gain, reward=reward, stop=gain != 0, over=over, cut=cut)

    def features(self, observation: Tensor) -> Tensor:
        if not self.config.stack:
            return observation
        return pong_pixels.arrange(pong_pixels.shares(observation, self.config.size), self.config)

    def picture(self) -> np.ndarray:
        return self.frames[0, ::2, ::2].copy()

    def view(self) -> Tensor:
        return pong_view.view(self.court) if self.court else super().view()

    def scene(self, view: Sequence[float]) -> Scene | None:
        return pong_view.scene(view) if self.court else super().scene(view)

    def estimate(self, gains: float, losses: float, episodes: float) -> float | None:
        return pong_view.implied_score(gains, losses)
