"""Judging a checkpoint on a game of the user's choice, with an emulator's games spread over the cores."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import numpy as np
import torch

from smartpong.config.games import GameConfig
from smartpong.config.registry import runs_user_code
from smartpong.config.run import RunConfig, build
from smartpong.games.consoles import look_in
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import mix
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import Evaluation, evaluate

SHARE = 10  # emulated games to a task: fixed, so that results do not depend on the number of cores
BATCH = 10_000  # built-in games to a task


def _play(table: dict[str, Any], arrays: Arrays, game: GameConfig, seed: int, compiled: bool) -> Evaluation:
    torch.set_num_threads(1)
    if runs_user_code(game.id):
        look_in(str(Path.cwd()))
    result = evaluate(build(table), arrays, game, seed, Compiler(compiled))
    assert result
    return result


def judge(
    config: RunConfig, arrays: Arrays, game: GameConfig, episodes: int, seed: int, done: Callable[[int], None]
) -> Evaluation:
    """`done` is told of each few episodes as they end."""
    batched = game.on_device
    share = BATCH if batched else SHARE
    sizes = [min(share, episodes - first) for first in range(0, episodes, share)]
    tasks = [
        (config.table(), arrays, game.model_copy(update={"envs": size}), mix(seed, index) if index else seed)
        for index, size in enumerate(sizes)
    ]
    processes = min(len(tasks), len(os.sched_getaffinity(0)))
    if batched or processes == 1:
        results = []
        for task, size in zip(tasks, sizes, strict=True):
            results.append(_play(*task, batched and config.compile))
            done(size)
    else:
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
        try:
            futures = {pool.submit(_play, *task, False): size for task, size in zip(tasks, sizes, strict=True)}
            for future in as_completed(futures):
                done(futures[future])
            results = [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)
    joined = {name: np.concatenate([result.episodes[name] for result in results]) for name in results[0].episodes}
    return Evaluation(joined, results[0].frames, max(result.steps for result in results))
