"""The Atari emulator: as single envs, and as ale-py's threaded vector env."""

from dataclasses import dataclass
from typing import Any

import ale_py
import gymnasium
import numpy as np

from smartpong.games.external.making import Env, make_env, spec_of
from smartpong.games.external.vector_envs import MAX_SEED, StepResults, VectorEnv


def atari_options(frameskip: int | None, sticky: float | None) -> dict[str, Any]:
    """Only what differs from the id's own."""
    given = {"frameskip": frameskip, "repeat_action_probability": sticky}
    return {name: value for name, value in given.items() if value is not None}


def read_ram(env: Any) -> np.ndarray:
    return env.unwrapped.ale.getRAM()


def read_small_screen(env: Any) -> np.ndarray:
    return env.unwrapped.ale.getScreenRGB()[::3, ::2].copy()


class RandomStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Starts a game as ale-py's vector env does: with a frame of fire, and then a random number of idle frames."""

    def __init__(self, env: Env, noop_max: int, fire: bool) -> None:
        super().__init__(env)
        self.noop_max = noop_max
        self.ale = env.get_wrapper_attr("ale")
        self.fire = fire and ale_py.Action.FIRE in self.ale.getMinimalActionSet()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)
        ale = self.ale
        if self.fire:
            ale.act(ale_py.Action.FIRE)
        for _ in range(self.np_random.integers(self.noop_max + 1) if self.noop_max else 0):
            ale.act(ale_py.Action.NOOP)
            if ale.game_over():
                ale.reset_game()
        is_ram = len(self.observation_space.shape or ()) == 1
        return ale.getRAM() if is_ram else ale.getScreenGrayscale(), {"lives": ale.lives()}


@dataclass(frozen=True)
class Atari:
    """A game, and the rules that it is played by."""

    game_id: str
    options: dict[str, Any]  # for gymnasium.make
    max_steps: int | None = None
    noop_max: int = 0
    fire_reset: bool = False

    def make(self, number: int) -> Env:
        env = make_env(self.game_id, self.options, self.max_steps)
        return RandomStart(env, self.noop_max, self.fire_reset) if self.noop_max or self.fire_reset else env


class AtariVectorEnv(VectorEnv):
    def __init__(self, atari: Atari, envs: int, threads: int, side: int | None) -> None:
        """Frames are grey: `side` x `side` and the brighter of a step's last two, or with no side the whole screen."""
        own = spec_of(atari.game_id).kwargs | atari.options
        frames = own.get("max_num_frames_per_episode") or MAX_SEED
        self.env = ale_py.AtariVectorEnv(
            own["game"],
            envs,
            num_threads=min(threads, envs),
            frameskip=own["frameskip"],
            repeat_action_probability=own["repeat_action_probability"],
            max_num_frames_per_episode=frames,
            img_height=side or 210,
            img_width=side or 160,
            maxpool=bool(side) and own["frameskip"] > 1,
            stack_num=1,
            noop_max=atari.noop_max,
            use_fire_reset=atari.fire_reset,
            reward_clipping=False,
        )

    def reset(self, seed: int) -> np.ndarray:
        return self.env.reset(seed=seed % MAX_SEED)[0][:, 0]

    def step(self, actions: np.ndarray) -> StepResults:
        frames, reward, terminated, truncated, info = self.env.step(actions)
        return StepResults(frames[:, 0], reward.astype(float), terminated, truncated, info["lives"], [])
