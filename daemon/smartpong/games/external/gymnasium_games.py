"""Any Gymnasium game with discrete actions, and any Atari game."""

import functools
import operator
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games.external import GymnasiumConfig
from smartpong.core.errors import SmartPongError
from smartpong.games.episodes import Outcome
from smartpong.games.external.atari import Atari, AtariVectorEnv, atari_options, read_small_screen
from smartpong.games.external.base import ExternalGame
from smartpong.games.external.encoding import RowEncoder, network_input, shrink
from smartpong.games.external.making import import_modules, spec_of
from smartpong.games.external.process_env import spread_over_cores
from smartpong.games.external.row_env import RowEnv
from smartpong.games.external.vector_envs import MAX_SEED, StepResults, VectorEnv
from smartpong.tensors.compiler import Compiler

PICTURE_WIDTH = 96
# Drawing a picture takes longer than a step of all the copies of most games, so training draws only a few.
RENDERED_STEPS = 60
RENDER_PERIOD = 1500
RENDERED_EPISODE_STEPS = 300  # of an evaluation's first game
MAX_SEEN_BYTES = 30_000  # of an observation that replays keep
MAX_METRICS = 64
MAX_METRIC_NAME = 100


def make(config: GymnasiumConfig, seed: int, device: torch.device, compiler: Compiler) -> "GymnasiumGame":
    return AtariGame(config, seed, device) if config.is_atari else PlainGame(config, seed, device)


class GymnasiumGame(ExternalGame):
    config: GymnasiumConfig

    def features(self, observation: Tensor) -> Tensor:
        return network_input(self.config, observation)


def atari_of(config: GymnasiumConfig) -> Atari:
    options: dict[str, Any] = atari_options(config.frameskip, config.sticky) | config.options
    if config.max_steps:
        own = spec_of(config.id).kwargs | options
        frames = config.max_steps * int(np.max(own["frameskip"]))
        if not config.native:  # a single emulator counts the frames of the start, too
            frames += config.noop_max + config.fire_reset
        if config.facts.keeps_own_limit:
            frames = min(frames, own["max_num_frames_per_episode"])
        options["max_num_frames_per_episode"] = min(frames, MAX_SEED)
    options = {"obs_type": "grayscale" if config.stack else "ram"} | options
    return Atari(config.id, options, config.max_steps, config.noop_max, config.fire_reset)


class AtariGame(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        import_modules(config.classes)
        atari = atari_of(config)
        vector_env: VectorEnv
        if config.native:
            vector_env = AtariVectorEnv(atari, config.envs, config.emulator_threads, config.size)
        else:
            vector_env = self.singles = spread_over_cores(atari.make, config.envs, config.emulator_threads)
        super().__init__(config, seed, device, vector_env)

    def restart(self) -> None:
        self.lives = np.zeros(self.envs, int)
        super().restart()

    def encode(self, frames: np.ndarray) -> Tensor:
        if self.config.stack and not self.config.native:
            return shrink(torch.from_numpy(frames)[:, None], *self.config.shape[1:])[:, 0]
        return torch.from_numpy(frames)

    def outcome(self, results: StepResults) -> Outcome:
        raw_reward, terminated, truncated = map(torch.from_numpy, results[1:4])
        lost_a_life = torch.from_numpy(results.lives < self.lives) if self.config.episodic_life else None
        self.lives = results.lives.copy()
        reward = raw_reward.sign() if self.config.clip_rewards else raw_reward
        return Outcome(reward, terminated, truncated, terminal=lost_a_life, raw_reward=raw_reward)

    def picture(self) -> np.ndarray:
        if self.config.stack:
            return self.frame[0].numpy().copy()
        return self.singles.read_first(read_small_screen)


class PlainGame(GymnasiumGame):
    def __init__(self, config: GymnasiumConfig, seed: int, device: torch.device) -> None:
        self.encoder = RowEncoder(config)
        self.can_draw = config.facts.can_draw
        self.keeps_seen = config.facts.kind == "image" and config.stored_bytes <= MAX_SEEN_BYTES
        self.metric_names: set[str] = set()
        self.copies = spread_over_cores(functools.partial(RowEnv, config), config.envs, config.processes)
        super().__init__(config, seed, device, self.copies)

    def restart(self) -> None:
        self.generator = np.random.default_rng(self.seed)
        self.episode_metrics: defaultdict[str, list[float]] = defaultdict(list)
        super().restart()

    def encode(self, frames: np.ndarray) -> Tensor:
        if frames.dtype != np.uint8 and not np.abs(frames).max() < np.finfo(np.float32).max:
            raise SmartPongError(f"{self.config.id} gave an observation that is NaN or infinite.")
        return self.encoder(torch.from_numpy(frames))

    def played_action(self, action: Tensor) -> Tensor:
        """An illegal action becomes a random legal one. That is how a learner that ignores the mask explores."""
        if not self.config.masked:
            return action
        legal = self.frames[:, -len(self.config.action_names) :] > 0
        chosen = action.cpu().numpy().copy()
        for env in np.flatnonzero(~legal[np.arange(self.envs), chosen]):
            chosen[env] = self.generator.choice(np.flatnonzero(legal[env]))
        return torch.from_numpy(chosen).to(action.device)

    def outcome(self, results: StepResults) -> Outcome:
        if not np.isfinite(results.reward).all():
            raise SmartPongError(f"{self.config.id} gave a reward that is NaN or infinite.")
        for metrics in results.metrics:
            self._add_metrics(metrics)
        reward, terminated, truncated = map(torch.from_numpy, results[1:4])
        return Outcome(reward, terminated, truncated)

    def _add_metrics(self, metrics: dict[str, float]) -> None:
        for key, value in metrics.items():
            name = "info." + "".join(filter(str.isprintable, key))[:MAX_METRIC_NAME]
            if name in self.metric_names or len(self.metric_names) < MAX_METRICS:
                self.metric_names.add(name)
                self.episode_metrics[name].append(value)

    def take_metrics(self) -> dict[str, float]:
        means = {name: sum(value / len(values) for value in values) for name, values in self.episode_metrics.items()}
        self.episode_metrics.clear()
        return means

    def picture(self) -> np.ndarray | None:
        is_due = self.steps < RENDERED_EPISODE_STEPS if self.evaluating else self.steps % RENDER_PERIOD < RENDERED_STEPS
        if not (self.can_draw and is_due):
            return None
        image = self.copies.read_first(operator.methodcaller("render"))
        if image is None:
            self.can_draw = False
            return None
        self.aspect = image.shape[1] / len(image)
        planes = torch.tensor(image).permute(2, 0, 1)[None]
        return shrink(planes, max(1, round(PICTURE_WIDTH / self.aspect)), PICTURE_WIDTH)[0].permute(1, 2, 0).numpy()
