"""Copies of a game that run on the CPU, stepped together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smartpong.games.external.making import Env

MAX_SEED = 2**30  # ale-py takes 32-bit signed seeds, and adds the env's number

MakeEnv = Callable[[int], Env]  # given the copy's number


class StepResults(NamedTuple):
    frames: np.ndarray  # (envs, ...)
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    lives: np.ndarray  # of an Atari game
    metrics: list[dict[str, float]]  # of the episodes that ended


class VectorEnv(ABC):
    """The step after an episode's last one resets that env, whatever the action."""

    @abstractmethod
    def reset(self, seed: int) -> np.ndarray: ...

    @abstractmethod
    def step(self, actions: np.ndarray) -> StepResults: ...

    def skip_finished(self, finished: np.ndarray) -> None:  # noqa: B027
        """These envs need not be stepped again."""

    def close(self) -> None:  # noqa: B027
        pass


class SyncVectorEnv(VectorEnv):
    """Gymnasium's own cannot skip envs, and takes longer to gather their infos than a quick game takes to step."""

    def __init__(self, make_env: MakeEnv, numbers: range) -> None:
        self.numbers = numbers
        self.envs = [make_env(number) for number in numbers]

    def reset(self, seed: int) -> np.ndarray:
        seeds = [(seed + number) % MAX_SEED for number in self.numbers]
        self.frames = np.stack([env.reset(seed=own)[0] for env, own in zip(self.envs, seeds, strict=True)])
        self.done = [False] * len(self.envs)
        self.playing = list(range(len(self.envs)))
        return self.frames.copy()

    def step(self, actions: np.ndarray) -> StepResults:
        reward = np.zeros(len(self.envs))
        terminated = np.zeros(len(self.envs), bool)
        truncated = np.zeros(len(self.envs), bool)
        lives = np.zeros(len(self.envs), int)
        metrics = []
        chosen = actions.tolist()
        for place in self.playing:
            env = self.envs[place]
            if self.done[place]:
                self.frames[place], info = env.reset()
            else:
                self.frames[place], reward[place], terminated[place], truncated[place], info = env.step(chosen[place])
            if "lives" in info:
                lives[place] = info["lives"]
            if "metrics" in info:
                metrics.append(info["metrics"])
        self.done = (terminated | truncated).tolist()
        return StepResults(self.frames.copy(), reward, terminated, truncated, lives, metrics)

    def read_each(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return np.stack([read(env) for env in self.envs])

    def read_first[T](self, read: Callable[[Env], T]) -> T:
        return read(self.envs[0])

    def skip_finished(self, finished: np.ndarray) -> None:
        self.playing = np.flatnonzero(~finished).tolist()

    def close(self) -> None:
        for env in self.envs:
            env.close()
