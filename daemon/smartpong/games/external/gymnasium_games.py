"""Any Gymnasium game with discrete actions, and any Atari game."""

import functools
import math
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from smartpong.config.games.external import DEFAULT_LIMIT, GymnasiumConfig
from smartpong.core.errors import SmartPongError
from smartpong.games.episodes import Outcome
from smartpong.games.external import spaces
from smartpong.games.external.base import ExternalGame
from smartpong.games.external.process_env import spread_over_cores
from smartpong.games.external.vector_envs import (
    AtariVectorEnv,
    Env,
    StepResults,
    SyncVectorEnv,
    VectorEnv,
    atari_options,
    make_env,
    read_small_screen,
)
from smartpong.tensors.compiler import Compiler

PICTURE_WIDTH = 96
# Drawing a picture takes longer than most games' steps, so only a tenth of them are drawn.
RENDERED_STEPS = 150
RENDER_PERIOD = 1500


def make(config: GymnasiumConfig, seed: int, device: torch.device, compiler: Compiler) -> "GymnasiumGame":
    if config.facts.kind == "atari":
        return AtariGame(config, seed, device)
    return PlainGame(config, seed, device)


def network_input(config: GymnasiumConfig, observation: Tensor) -> Tensor:
    if config.facts.kind == "index":
        return (observation == torch.arange(config.shape[0], device=observation.device)).float()
    return observation if config.facts.kind == "numbers" else observation / config.facts.brightest


def shrink(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """(rows, columns, channels) bytes, averaged down."""
    planes = torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1)[None]
    return functional.interpolate(planes, (height, width), mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


class GymnasiumGame(ExternalGame):
    config: GymnasiumConfig

    def encode(self, frames: np.ndarray) -> Tensor:
        return torch.from_numpy(frames)

    def features(self, observation: Tensor) -> Tensor:
        return network_input(self.config, observation)

    def outcome(self, results: StepResults) -> Outcome:
        frames_are_finite = results.frames.dtype == np.uint8 or np.isfinite(results.frames).all()
        if not (frames_are_finite and np.isfinite(results.reward).all()):
            raise SmartPongError(f"{self.config.id} gave an observation or a reward that is NaN or infinite.")
        raw_reward, terminated, truncated = map(torch.from_numpy, results[1:])
        reward = raw_reward.sign() if self.config.facts.kind == "atari" and self.config.clip_rewards else raw_reward
        return Outcome(reward, terminated, truncated, raw_reward=raw_reward)


class AtariGame(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        options = atari_options(config.frameskip, config.sticky)
        vector_env: VectorEnv
        if config.native:
            own = gymnasium.spec(config.id).kwargs | options
            limit = min(own["max_num_frames_per_episode"], (config.max_steps or math.inf) * own["frameskip"])
            options["max_num_frames_per_episode"] = limit
            vector_env = AtariVectorEnv(config.id, config.envs, config.emulator_threads, options, config.size)
        else:
            options["obs_type"] = "grayscale" if config.stack else "ram"
            make_one = functools.partial(make_env, config.id, options | config.options, config.max_steps)
            vector_env = self.singles = spread_over_cores(make_one, config.envs, config.emulator_threads)
        super().__init__(config, seed, device, vector_env)

    def encode(self, frames: np.ndarray) -> Tensor:
        if self.config.stack and not self.config.native:
            frames = np.stack([shrink(screen[..., None], *self.config.shape[1:])[..., 0] for screen in frames])
        return torch.from_numpy(frames)

    def picture(self) -> np.ndarray:
        if self.config.stack:
            return self.frame[0].numpy().copy()
        return self.singles.read_first(read_small_screen)


class PlainGame(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        def make_one(**options: Any) -> Env:
            return make_env(config.id, options | config.options, config.max_steps, DEFAULT_LIMIT)

        envs = [make_one() for _ in range(config.envs)]
        self.can_draw = "rgb_array" in envs[0].metadata.get("render_modes", ())
        try:
            if self.can_draw:
                plain = envs[0]
                envs[0] = make_one(render_mode="rgb_array")
                plain.close()
        except TypeError:  # it lists the mode, and takes no such keyword
            self.can_draw = False
        self.first: Any = envs[0]
        super().__init__(
            config, seed, device, SyncVectorEnv(envs, functools.partial(spaces.encode, envs[0].observation_space))
        )

    def env_action(self, action: Tensor) -> Tensor:
        return action + self.config.facts.first_action

    def picture(self) -> np.ndarray | None:
        if not self.can_draw or self.steps % RENDER_PERIOD >= RENDERED_STEPS:
            return None
        try:
            image = self.first.render()
            self.aspect = image.shape[1] / len(image)
        except Exception as error:  # a game that cannot draw can still be learned
            print(f"{self.config.id} has no replays, since it fails to draw: {error!r}", flush=True)
            self.can_draw = False
            return None
        return shrink(image, max(1, round(PICTURE_WIDTH / self.aspect)), PICTURE_WIDTH)
