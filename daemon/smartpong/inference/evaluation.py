"""Evaluating a checkpoint on a game of the user's choice."""

import contextlib
import os
from collections.abc import Callable

import torch

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import mix
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import Evaluation, evaluate, joined
from smartpong.training.external_evaluation import ExternalEvaluator

TENSOR_EPISODES = 10_000  # at a time


def evaluate_episodes(
    config: RunConfig,
    arrays: Arrays,
    game: GameConfig,
    episodes: int,
    seed: int,
    on_progress: Callable[[float], None],
    with_frames: bool = False,
) -> Evaluation:
    """`on_progress` is told the episodes played so far. Results do not depend on the number of cores."""
    torch.set_num_threads(1)
    if not game.on_device:
        game = game.with_envs(config.game.envs).on_cores(len(os.sched_getaffinity(0)))
        with contextlib.closing(ExternalEvaluator(config, game)) as evaluator:
            result = evaluator.play(arrays, episodes, seed, with_frames=with_frames, on_progress=on_progress)
        assert result
        return result

    compiler = Compiler(config.compile, users_code=config.model_copy(update={"game": game}).has_own_tensor_code)
    results = []
    for index, first in enumerate(range(0, episodes, TENSOR_EPISODES)):
        part = game.with_envs(min(TENSOR_EPISODES, episodes - first))
        result = evaluate(config, arrays, part, mix(seed, index) if index else seed, compiler, with_frames=with_frames)
        assert result
        results.append(result)
        on_progress(first + part.envs)
    return joined(results)
