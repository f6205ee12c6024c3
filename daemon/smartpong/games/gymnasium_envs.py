"""The built-in games as Gymnasium environments."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from smartpong.config.registry import GAMES
from smartpong.config.run import validate
from smartpong.games.base import TensorGame, make_game
from smartpong.games.painting import Window, paint
from smartpong.tensors.compiler import Compiler

ALIASES = {"repeat_action_probability": "sticky"}  # ale-py's name
RENDER_MODES = ["rgb_array", "human"]

Info = dict[str, Any]


class BatchEnv(VectorEnv[Any, Any, Any]):
    """Takes the game's parameters as keywords. `compile=True` costs some seconds at first, and is far faster."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": RENDER_MODES}

    def __init__(
        self, game: str, num_envs: int = 1, render_mode: str | None = None, compile: bool = False, **settings: Any
    ) -> None:
        settings = {ALIASES.get(name, name): value for name, value in settings.items()}
        self.config = validate(GAMES[game], GAMES[game].complete(settings | {"envs": num_envs}, Path.cwd()))
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.compiler = Compiler(compile)
        self.metadata = self.metadata | {"render_fps": self.config.steps_per_second}
        self.single_observation_space = gymnasium.spaces.Box(*self.config.bounds, self.config.shape, np.float32)
        self.single_action_space = gymnasium.spaces.Discrete(len(self.config.action_names))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.window = Window(self.config.steps_per_second)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        game = make_game(self.config, int(self.np_random.integers(2**32)), torch.device("cpu"), self.compiler)
        assert isinstance(game, TensorGame)
        self.game = game
        self._show()
        return game.features(game.observe()).float().numpy(), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        actions = np.asarray(actions)
        if actions not in self.action_space:
            raise ValueError(f"{actions} is not in {self.action_space}")
        noise = torch.from_numpy(self.np_random.random((self.game.uniforms_per_step, self.num_envs), np.float32))
        step = self.game.step(torch.tensor(actions, dtype=torch.int64), noise)
        self._show()
        done = step.done.numpy() > 0
        truncated = step.info.truncated.numpy() > 0
        observation = self.game.features(step.observation).float().numpy()
        return (
            observation,
            step.reward.double().numpy(),
            done & ~truncated,
            truncated,
            {"score": step.info.score.numpy()},
        )

    def _picture(self, env: int) -> np.ndarray:
        values = self.game.current._make(value[..., env:] for value in self.game.current)
        scene = self.game.scene(self.game.render_state(values).tolist())
        assert scene
        return paint(scene)

    def _show(self) -> None:
        if self.render_mode == "human":
            self.window.show(self._picture(0))

    def render(self) -> Any:
        return tuple(map(self._picture, range(self.num_envs))) if self.render_mode == "rgb_array" else None

    def close_extras(self, **_: Any) -> None:
        self.window.close()


class SingleEnv(gymnasium.Env[np.ndarray, int]):
    metadata = {"render_modes": RENDER_MODES, "render_fps": 15}

    def __init__(self, game: str, render_mode: str | None = None, **settings: Any) -> None:
        self.batch = BatchEnv(game, 1, render_mode, **settings)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": self.batch.metadata["render_fps"]}
        self.observation_space = self.batch.single_observation_space
        self.action_space: gymnasium.Space[Any] = self.batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self.batch.np_random = self.np_random
        return self.batch.reset()[0][0], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.batch.step([action])
        return (
            observation[0],
            float(reward[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            {"score": float(info["score"][0])},
        )

    def render(self) -> Any:
        return self.batch.render()[0] if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.batch.close()
