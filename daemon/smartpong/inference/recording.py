"""Play, turned into a dataset."""

import contextlib
import math
import os
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.game import Game, TimeStep
from smartpong.games.base import make_game
from smartpong.games.external.base import ExternalGame
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import mix
from smartpong.training import scores
from smartpong.training.assembly import Arrays, load_agent

STEPS_PER_ENV = 2000
MAX_ENVS = 1024
MAX_EXTERNAL_ENVS = 16


class Recorder:
    """Steps as they are played, under the names of a dataset's columns."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Tensor]] = []

    def add(self, observation: Tensor, action: Tensor, step: TimeStep) -> None:
        outcome = {"reward": step.reward, "stop": step.terminal, "ended": step.done, "valid": step.valid}
        self.steps.append({"observation": observation, "action": action, **outcome})

    def columns(self) -> dict[str, np.ndarray]:
        """One env's steps after another's. Each env's last becomes the last observation of a truncated episode."""
        columns = {name: torch.stack([step[name] for step in self.steps], 1) for name in self.steps[0]}
        columns["ended"][:, -2:] = 1
        columns["valid"][:, -1] = 0
        return {name: column.flatten(0, 1).numpy() for name, column in columns.items()}


def record_play(
    config: RunConfig, arrays: Arrays, steps: int, epsilon: float, seed: int, on_steps: Callable[[int], None]
) -> tuple[dict[str, np.ndarray], float | None]:
    """A checkpoint's epsilon-greedy play, and the score that it implies."""
    torch.set_num_threads(1)
    torch.manual_seed(mix(seed, "torch"))
    envs = min(MAX_ENVS if config.game.on_device else MAX_EXTERNAL_ENVS, math.ceil(steps / STEPS_PER_ENV))
    envs = envs if config.game.on_device else min(envs, config.game.envs)
    settings = config.game.with_envs(envs).on_cores(len(os.sched_getaffinity(0)))
    config = config.model_copy(update={"game": settings})
    with contextlib.closing(make_game(settings, mix(seed, "recording"), CPU.torch_device, Compiler(False))) as game:
        if isinstance(game, ExternalGame):
            game.rendering = False
        return _record(config, arrays, game, steps, epsilon, seed, on_steps)


def _record(
    config: RunConfig,
    arrays: Arrays,
    game: Game,
    steps: int,
    epsilon: float,
    seed: int,
    on_steps: Callable[[int], None],
) -> tuple[dict[str, np.ndarray], float | None]:
    envs = game.envs
    observation = game.observe()
    agent = load_agent(config, observation, game.features, arrays)
    generator = torch.Generator().manual_seed(mix(seed))
    recorder = Recorder()
    score_counts = torch.zeros(3, dtype=torch.float64)
    for _ in range(math.ceil(steps / envs)):
        noise = torch.rand(3 + game.uniforms_per_step, envs, generator=generator)
        random = (noise[0] * len(config.game.action_names)).long()
        action = torch.where(noise[1] < epsilon, random, agent.act_greedy(observation, noise[2]).action)
        action = game.played_action(action)
        step = game.step(action, noise[3:])
        recorder.add(observation, action, step)
        observation = step.observation
        score_counts += scores.count_scores(config.game, step.info.score_delta, step.info.score, step.done)
        on_steps(envs)
    return recorder.columns(), scores.estimate(config.game, score_counts.tolist())
