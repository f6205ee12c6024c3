"""Copies of a game that run on the CPU, stepped together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import ale_py
import gymnasium
import numpy as np

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

MAX_SEED = 2**30  # ale-py takes 32-bit signed seeds, and adds the env's number

Env = gymnasium.Env[Any, Any]


class StepResults(NamedTuple):
    frames: np.ndarray  # (envs, ...)
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def atari_options(frameskip: int | None, sticky: float | None) -> dict[str, Any]:
    """Only what differs from the id's own."""
    given = {"frameskip": frameskip, "repeat_action_probability": sticky}
    return {name: value for name, value in given.items() if value is not None}


def make_env(game_id: str, options: dict[str, Any], limit: int | None, default_limit: int | None = None) -> Env:
    """`default_limit` is for a game with no time limit of its own."""
    env = gymnasium.make(game_id, disable_env_checker=True, **options)
    if not limit and not (env.spec and env.spec.max_episode_steps):
        limit = default_limit
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env


def read_ram(env: Any) -> np.ndarray:
    return env.unwrapped.ale.getRAM()


def read_small_screen(env: Any) -> np.ndarray:
    return env.unwrapped.ale.getScreenRGB()[::3, ::2].copy()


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
    def __init__(self, envs: list[Env], encode: Callable[[Any], np.ndarray] = np.asarray) -> None:
        self.envs = envs
        self.encode = encode

    def reset(self, seed: int) -> np.ndarray:
        first = [env.reset(seed=(seed + number) % MAX_SEED)[0] for number, env in enumerate(self.envs)]
        self.frames = np.stack(list(map(self.encode, first)))
        self.done = [False] * len(self.envs)
        self.playing = list(range(len(self.envs)))
        return self.frames.copy()

    def step(self, actions: np.ndarray) -> StepResults:
        reward = np.zeros(len(self.envs))
        terminated = np.zeros(len(self.envs), bool)
        truncated = np.zeros(len(self.envs), bool)
        for number in self.playing:
            env = self.envs[number]
            if self.done[number]:
                observation = env.reset()[0]
            else:
                observation, reward[number], terminated[number], truncated[number], _ = env.step(int(actions[number]))
            self.frames[number] = self.encode(observation)
        self.done = (terminated | truncated).tolist()
        return StepResults(self.frames.copy(), reward, terminated, truncated)

    def read_each(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return np.stack([read(env) for env in self.envs])

    def read_first(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return read(self.envs[0])

    def skip_finished(self, finished: np.ndarray) -> None:
        self.playing = np.flatnonzero(~finished).tolist()

    def close(self) -> None:
        for env in self.envs:
            env.close()


class AtariVectorEnv(VectorEnv):
    """ale-py's threaded vector env, with its extras off, so that it plays the game as the id defines it."""

    def __init__(self, game_id: str, envs: int, threads: int, options: dict[str, Any], side: int | None) -> None:
        """Frames are grey: `side` x `side` and the brighter of a step's last two, or with no side the whole screen."""
        own = gymnasium.spec(game_id).kwargs | options
        self.env = ale_py.AtariVectorEnv(
            own["game"],
            envs,
            num_threads=min(threads, envs),
            frameskip=own["frameskip"],
            repeat_action_probability=own["repeat_action_probability"],
            max_num_frames_per_episode=own["max_num_frames_per_episode"],
            img_height=side or 210,
            img_width=side or 160,
            maxpool=bool(side) and own["frameskip"] > 1,
            stack_num=1,
            noop_max=0,
            use_fire_reset=False,
            reward_clipping=False,
        )

    def reset(self, seed: int) -> np.ndarray:
        return self.env.reset(seed=seed % MAX_SEED)[0][:, 0]

    def step(self, actions: np.ndarray) -> StepResults:
        frames, reward, terminated, truncated, _ = self.env.step(actions)
        return StepResults(frames[:, 0], reward.astype(float), terminated, truncated)
