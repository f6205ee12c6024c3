"""Evaluating a checkpoint on a game of the user's choice, with an emulator's games spread over the cores."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import NamedTuple

import torch

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig, Table, build
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.noise import mix
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import Evaluation, evaluate, joined

# Episodes to a task: fixed, so that results do not depend on the number of cores.
EXTERNAL_EPISODES = 10
TENSOR_EPISODES = 10_000


class Task(NamedTuple):
    config: Table
    arrays: Arrays
    game: GameConfig  # with an env for each episode
    seed: int


def _play(task: Task) -> Evaluation:
    torch.set_num_threads(1)
    config = build(task.config)
    users_code = config.has_own_tensor_code or bool(task.game.declaration)
    compiler = Compiler(config.compile and task.game.on_device, users_code=users_code)
    result = evaluate(config, task.arrays, task.game, task.seed, compiler)
    assert result
    return result


def _play_in_processes(tasks: list[Task], processes: int, on_episodes: Callable[[int], None]) -> list[Evaluation]:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        futures = {pool.submit(_play, task): task for task in tasks}
        for future in as_completed(futures):
            on_episodes(futures[future].game.envs)
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def evaluate_episodes(
    config: RunConfig, arrays: Arrays, game: GameConfig, episodes: int, seed: int, on_episodes: Callable[[int], None]
) -> Evaluation:
    """`on_episodes` is told of each few episodes as they end."""
    size = TENSOR_EPISODES if game.on_device else EXTERNAL_EPISODES
    tasks = []
    for index, first in enumerate(range(0, episodes, size)):
        part = game.model_copy(update={"envs": min(size, episodes - first)})
        if part.background_threads:  # the tasks have a core each
            part = part.model_copy(update={"emulator_threads": 1})
        tasks.append(Task(config.table(), arrays, part, mix(seed, index) if index else seed))
    processes = min(len(tasks), len(os.sched_getaffinity(0)))
    if game.on_device or processes == 1:
        results = []
        for task in tasks:
            results.append(_play(task))
            on_episodes(task.game.envs)
    else:
        results = _play_in_processes(tasks, processes, on_episodes)
    return joined(results)
