"""When a run is evaluated, and with how much play. All is counted in steps, so none of it depends on timing."""

from collections.abc import Callable

import numpy as np

from smartpong.config.run import RunConfig
from smartpong.tensors.compiler import Compiler
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import POINT_STEPS, Evaluation, evaluate, evaluate_by_points, joined

MILESTONES = 20
TRIAL_EVALUATIONS = 10
BUDGET = 0.25  # of a run's steps: for the evaluations before its end, and on a Gymnasium game as much for the last
COMPILED_ALLOWANCE = 400_000  # steps more, where they take little time, so that a short run has a whole curve
TENSOR_EPISODES = 32  # of an evaluation before the end
EXTERNAL_EPISODES = 10
POINT_ENVS = 32, 320  # the least and the most
# `smartpong eval` takes no seed below 0, so it never plays the games that chose a checkpoint.
SEED = -1
SECOND_ROUND_SEED = -2


def crosses(config: RunConfig, step: int, steps: int, parts: int) -> bool:
    """Whether the iteration that ended at `step` completed one of `parts` equal parts of `steps`."""
    return step * parts // steps > max(0, step - config.batch) * parts // steps


def is_due(config: RunConfig, step: int, steps: int, is_trial: bool) -> bool:
    """Whether an evaluation before the end falls on `step`."""
    if config.eval_every:
        return crosses(config, step, config.eval_every, 1)
    return crosses(config, step, steps, TRIAL_EVALUATIONS if is_trial else MILESTONES)


def has_budget(config: RunConfig) -> bool:
    """A user who sets `eval_every` gets every one, and so does a run that has no play of its own."""
    return not config.eval_every and not config.dataset


def budget(config: RunConfig, steps: int) -> float:
    """What the evaluations before the end may have played when `steps` are trained."""
    return BUDGET * steps + (COMPILED_ALLOWANCE if config.compile and config.game.on_device else 0)


def _with_envs(config: RunConfig, envs: int) -> RunConfig:
    return config.model_copy(update={"game": config.game.model_copy(update={"envs": envs})})


def evaluate_midway(
    config: RunConfig, arrays: Arrays, compiler: Compiler, abandon: Callable[[int], bool]
) -> Evaluation | None:
    """`abandon` is asked now and then, with the steps played so far."""
    game = config.game
    if game.points_to_win and game.on_device and not config.dataset:
        affordable = int(budget(config, config.steps) / MILESTONES / POINT_STEPS)
        envs = int(np.clip(affordable, *POINT_ENVS))
        return evaluate_by_points(_with_envs(config, envs), arrays, SEED, compiler, abandon)
    episodes = min(config.eval_episodes, TENSOR_EPISODES if game.on_device else EXTERNAL_EPISODES)
    game = _with_envs(config, episodes).game
    return evaluate(config, arrays, game, SEED, compiler, abandon, with_frames=bool(config.dataset))


def evaluate_at_end(
    config: RunConfig, arrays: Arrays, steps: int, compiler: Compiler, abandon: Callable[[int], bool]
) -> Evaluation | None:
    """`eval_episodes` games. Of a Gymnasium game's, after the first few, only as many as the budget pays for."""
    episodes = config.eval_episodes if config.game.on_device else min(config.eval_episodes, EXTERNAL_EPISODES)
    first = evaluate(config, arrays, _with_envs(config, episodes).game, SEED, compiler, abandon)
    if first is None:
        return None
    affordable = int((BUDGET * steps - first.steps) / (first.steps / episodes))
    more = min(config.eval_episodes - episodes, affordable)
    if more <= 0:
        return first
    game = _with_envs(config, more).game
    second = evaluate(config, arrays, game, SECOND_ROUND_SEED, compiler, abandon, with_frames=False)
    return second and joined([first, second])
