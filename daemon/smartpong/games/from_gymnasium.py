"""Any Gymnasium game with discrete actions, and any Atari game."""

import functools
import math
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from smartpong.config.games.hosted import ATARI_SIDE, DEFAULT_LIMIT, GymnasiumConfig
from smartpong.core.errors import SmartPongError
from smartpong.games import spaces
from smartpong.games.base import Outcome
from smartpong.games.consoles import InTurn, NativeAtari, Results, atari_options
from smartpong.games.hosted import HostedGame
from smartpong.tensors.compiler import Compiler

PICTURE_WIDTH = 96
FILMED, OF_EVERY = 150, 1500  # steps: drawing a picture takes longer than most games' steps


def make(config: GymnasiumConfig, seed: int, device: torch.device, compiler: Compiler) -> "GymnasiumGame":
    return (Atari if config.facts.kind == "atari" else Other)(config, seed, device)


def network_input(config: GymnasiumConfig, observation: Tensor) -> Tensor:
    if config.facts.kind == "index":
        return (observation == torch.arange(config.shape[0], device=observation.device)).float()
    return observation if config.facts.kind == "numbers" else observation / config.facts.brightest


def shrink(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """(rows, columns, channels) bytes, averaged down."""
    planes = torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1)[None]
    return functional.interpolate(planes, (height, width), mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


class GymnasiumGame(HostedGame[GymnasiumConfig]):
    def perceive(self, frames: np.ndarray) -> Tensor:
        return torch.from_numpy(frames)

    def features(self, observation: Tensor) -> Tensor:
        return network_input(self.config, observation)

    def judge(self, results: Results) -> Outcome:
        if not (
            np.isfinite(results.reward).all()
            and (results.frames.dtype == np.uint8 or np.isfinite(results.frames).all())
        ):
            raise SmartPongError(f"{self.config.id} gave an observation or a reward that is NaN or infinite.")
        gain, over, cut = map(torch.from_numpy, results[1:])
        reward = gain.sign() if self.config.facts.kind == "atari" and self.config.clip_rewards else gain
        return Outcome(gain=gain, points=gain, reward=reward, stop=over, over=over, cut=cut)

    def single(self, config: GymnasiumConfig, **options: Any) -> gymnasium.Env[Any, Any]:
        options.update(config.options)
        env = gymnasium.make(config.id, disable_env_checker=True, **options)
        limited = config.facts.kind == "atari" or (env.spec and env.spec.max_episode_steps)
        limit = config.max_steps or (None if limited else DEFAULT_LIMIT)
        return gymnasium.wrappers.TimeLimit(env, limit) if limit else env


class Atari(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        options = atari_options(config.frameskip, config.sticky)
        self.singles: list[Any] = [
            self.single(config, obs_type="grayscale" if config.stack else "ram", **options)
            for _ in range(0 if config.native else config.envs)
        ]
        if config.native:
            own = gymnasium.spec(config.id).kwargs | options
            limit = min(own["max_num_frames_per_episode"], (config.max_steps or math.inf) * own["frameskip"])
            options["max_num_frames_per_episode"] = limit
            super().__init__(
                config, seed, device, NativeAtari(config.id, config.envs, config.emulator_threads, options, ATARI_SIDE)
            )
        else:
            super().__init__(config, seed, device, InTurn(self.singles, self._scale if config.stack else np.asarray))

    def _scale(self, screen: np.ndarray) -> np.ndarray:
        return shrink(screen[..., None], ATARI_SIDE, ATARI_SIDE)[..., 0]

    def picture(self) -> np.ndarray:
        return (
            self.frames[0].copy()
            if self.config.stack
            else self.singles[0].unwrapped.ale.getScreenRGB()[::3, ::2].copy()
        )


class Other(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        envs = [self.single(config) for _ in range(config.envs)]
        self.can_draw = "rgb_array" in envs[0].metadata.get("render_modes", ())
        try:
            if self.can_draw:
                plain, envs[0] = envs[0], self.single(config, render_mode="rgb_array")
                plain.close()
        except TypeError:  # it lists the mode, and takes no such keyword
            self.can_draw = False
        self.first: Any = envs[0]
        super().__init__(
            config, seed, device, InTurn(envs, functools.partial(spaces.encode, envs[0].observation_space))
        )

    def buttons(self, action: Tensor) -> Tensor:
        return action + self.config.facts.first_action

    def picture(self) -> np.ndarray | None:
        if not self.can_draw or self.steps % OF_EVERY >= FILMED:
            return None
        try:
            image = self.first.render()
            self.aspect = image.shape[1] / len(image)
        except Exception as error:  # a game that cannot draw can still be learned
            print(f"{self.config.id} has no replays, since it fails to draw: {error!r}", flush=True)
            self.can_draw = False
            return None
        return shrink(image, max(1, round(PICTURE_WIDTH / self.aspect)), PICTURE_WIDTH)
