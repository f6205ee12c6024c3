"""When a run is evaluated, and with how much play. All is counted in steps, so none of it depends on timing."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from smartpong.config.run import RunConfig
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import Device
from smartpong.training.assembly import Arrays, prefixed, to_arrays
from smartpong.training.evaluation import POINT_STEPS, Evaluation, evaluate, evaluate_by_points, joined, request_code
from smartpong.training.external_evaluation import ExternalEvaluator
from smartpong.training.trainer import Trainer

MILESTONES = 20
TRIAL_EVALUATIONS = 10
BUDGET = 0.25  # of a run's steps: for the evaluations before its end, and on a Gymnasium game as much for the last
COMPILED_ALLOWANCE = 400_000  # steps more, where they take little time, so that a short run has a whole curve
TENSOR_EPISODES = 32  # of an evaluation before the end
EXTERNAL_EPISODES = 10
# A short run's last evaluation of a Gymnasium game begins with a few games, since each may be longer than the run.
SHORT_RUN, FEW_EPISODES, LEAST_BUDGET = 100_000, 2, 4000
POINT_ENVS = 32, 320  # the least and the most
# `smartpong eval` takes no seed below 0, so it never plays the games that chose a checkpoint.
SEED = -1
SECOND_ROUND_SEED = -2

Abandon = Callable[[int], bool]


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


class RunEvaluator(ABC):
    """A run's own evaluations. `abandon` is asked now and then, with the steps played so far."""

    @abstractmethod
    def midway(self, config: RunConfig, arrays: Arrays, compiler: Compiler, abandon: Abandon) -> Evaluation | None:
        """`config` has the live parameters as they are now."""

    @abstractmethod
    def at_end(
        self, config: RunConfig, arrays: Arrays, steps: int, compiler: Compiler, abandon: Abandon
    ) -> Evaluation | None:
        """`eval_episodes` games, after `steps` of training."""

    def close(self) -> None:  # noqa: B027
        pass


class TensorRunEvaluator(RunEvaluator):
    def midway(self, config: RunConfig, arrays: Arrays, compiler: Compiler, abandon: Abandon) -> Evaluation | None:
        if config.game.points_to_win and not config.dataset:
            affordable = int(budget(config, config.steps) / MILESTONES / POINT_STEPS)
            envs = int(np.clip(affordable, *POINT_ENVS))
            return evaluate_by_points(config.with_envs(envs), arrays, SEED, compiler, abandon)
        game = config.game.with_envs(min(config.eval_episodes, TENSOR_EPISODES))
        return evaluate(config, arrays, game, SEED, compiler, abandon, with_frames=bool(config.dataset))

    def at_end(
        self, config: RunConfig, arrays: Arrays, steps: int, compiler: Compiler, abandon: Abandon
    ) -> Evaluation | None:
        return evaluate(config, arrays, config.game.with_envs(config.eval_episodes), SEED, compiler, abandon)


class ExternalRunEvaluator(RunEvaluator):
    def __init__(self, config: RunConfig, device: Device) -> None:
        self.external = ExternalEvaluator(config, config.game, device.torch_device)

    def midway(self, config: RunConfig, arrays: Arrays, compiler: Compiler, abandon: Abandon) -> Evaluation | None:
        episodes = min(config.eval_episodes, EXTERNAL_EPISODES)
        return self.external.play(arrays, episodes, SEED, with_frames=bool(config.dataset), abandon=abandon)

    def at_end(
        self, config: RunConfig, arrays: Arrays, steps: int, compiler: Compiler, abandon: Abandon
    ) -> Evaluation | None:
        """After the first few games, only as many as the budget pays for."""
        episodes = min(config.eval_episodes, FEW_EPISODES if steps < SHORT_RUN else EXTERNAL_EPISODES)
        first = self.external.play(arrays, episodes, SEED, with_frames=True, abandon=abandon)
        if first is None:
            return None
        length = first.steps / episodes
        affordable = int(max(BUDGET * steps / length, min(EXTERNAL_EPISODES, LEAST_BUDGET / length)))
        more = min(config.eval_episodes, affordable) - episodes
        if more <= 0:
            return first
        second = self.external.play(arrays, more, SECOND_ROUND_SEED, with_frames=False, abandon=abandon)
        return second and joined([first, second])

    def close(self) -> None:
        self.external.close()


def make_evaluator(config: RunConfig, device: Device) -> RunEvaluator:
    return TensorRunEvaluator() if config.game.on_device else ExternalRunEvaluator(config, device)


def request_evaluation_code(trainer: Trainer) -> None:
    config = trainer.config
    if trainer.compiler.enabled and trainer.compiler.ahead_of_time and config.game.on_device:
        request_code(config.with_envs(TENSOR_EPISODES), to_arrays(prefixed("agent", trainer.agent.state())))
