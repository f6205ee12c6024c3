"""Pong on the real emulator, read from its RAM or its screen into the replica's terms."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games.pong import EmulatedPongConfig
from smartpong.core.scene import Scene
from smartpong.games.episodes import Outcome
from smartpong.games.external.atari import Atari, AtariVectorEnv, atari_options, read_ram
from smartpong.games.external.base import ExternalGame
from smartpong.games.external.process_env import spread_over_cores
from smartpong.games.external.vector_envs import StepResults, VectorEnv
from smartpong.games.pong import observation as pong_observation
from smartpong.games.pong import pixels
from smartpong.games.pong.rules import Court
from smartpong.tensors.compiler import Compiler

ADDRESSES = {"timer": 11, "opponent_score": 13, "player_score": 14, "x": 49, "y": 54, "opponent": 50, "player": 51}
SIGNED_ADDRESSES = {"vx": 58, "vy": 56}


def read_court(ram: Tensor) -> Court:
    """The values that RAM, (envs, 128) bytes, holds. The others are 0."""
    cells = ram.int().T
    values = {name: cells[address] for name, address in ADDRESSES.items()}
    values |= {name: (cells[address] ^ 128) - 128 for name, address in SIGNED_ADDRESSES.items()}
    return Court(**dict.fromkeys(Court._fields, torch.zeros_like(cells[0])) | values)


class EmulatedPong(ExternalGame):
    config: EmulatedPongConfig

    def __init__(self, config: EmulatedPongConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        options = atari_options(config.frameskip, config.sticky) | config.options
        options["obs_type"] = "grayscale" if config.stack else "ram"
        atari = Atari(config.id, options, noop_max=config.idle_frames)
        vector_env: VectorEnv
        if config.native:
            vector_env = AtariVectorEnv(atari, config.envs, config.emulator_threads, None)
        else:
            vector_env = self.singles = spread_over_cores(atari.make, config.envs, config.emulator_threads)
        self.keeps_seen = config.native
        super().__init__(config, seed, device, vector_env)

    def restart(self) -> None:
        self.court: Court | None = None
        super().restart()

    def env_action(self, action: Tensor) -> Tensor:
        self.chosen = pong_observation.console_action(action, self.config)
        return self.chosen

    def encode(self, frames: np.ndarray) -> Tensor:
        if not self.config.native:
            ram = self.singles.read_each(read_ram) if self.config.stack else frames
            court = read_court(torch.from_numpy(ram))
            if self.court:
                history = {"chosen": self.chosen, "moved": court.player - self.court.player}
                court = court._replace(**{name: value * (self.tracker.done == 0) for name, value in history.items()})
            self.court = court
            if not self.config.stack:
                return pong_observation.state_observation(court)
        return pixels.count_foreground(torch.from_numpy(frames), self.config.size)

    def outcome(self, results: StepResults) -> Outcome:
        raw_reward, terminated, truncated = map(torch.from_numpy, results[1:4])
        reward = pong_observation.shaped(raw_reward, self.court, self.config) if self.court else raw_reward
        return Outcome(reward, terminated, truncated, terminal=raw_reward != 0, raw_reward=raw_reward)

    def features(self, observation: Tensor) -> Tensor:
        if not self.config.stack:
            return observation
        return pixels.arrange(pixels.fractions(observation, self.config.size), self.config)

    def picture(self) -> np.ndarray:
        return self.frames[0, ::2, ::2].copy()

    def render_state(self) -> Tensor:
        return pong_observation.render_state(self.court) if self.court else super().render_state()

    def scene(self, render_state: Sequence[float]) -> Scene | None:
        return pong_observation.scene(render_state) if self.court else super().scene(render_state)
