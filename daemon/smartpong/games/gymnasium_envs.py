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
from smartpong.games import pictures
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
        self,
        game: str,
        num_envs: int = 1,
        render_mode: str | None = None,
        compile: bool = False,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        settings = {ALIASES.get(name, name): value for name, value in settings.items()}
        self.config = validate(GAMES[game], GAMES[game].complete(settings | {"envs": num_envs}, Path.cwd()))
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.compile = compile
        self.max_episode_steps = max_episode_steps
        self.game_seed: int | None = None
        self.metadata = self.metadata | {"render_fps": self.config.steps_per_second}
        self.is_picture = len(self.config.shape) == 3
        if self.is_picture:
            self.single_observation_space = gymnasium.spaces.Box(0, 255, pictures.shape_of(self.config), np.uint8)
        else:
            self.single_observation_space = gymnasium.spaces.Box(*self.config.bounds, self.config.shape, np.float32)
        self.single_action_space = gymnasium.spaces.Discrete(len(self.config.action_names))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.window = Window(self.config.steps_per_second)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code and a window cannot be copied, so a copy makes its own."""
        state = {name: value for name, value in vars(self).items() if name not in ("game", "window")}
        return state | {"tensors": {} if self.game_seed is None else self.game.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "tensors"})
        self.window = Window(self.config.steps_per_second)
        if self.game_seed is not None:
            self._make_game(self.game_seed)
            for name, tensor in self.game.state().items():
                tensor.copy_(state["tensors"][name])

    def _make_game(self, seed: int) -> None:
        game = make_game(self.config, seed, torch.device("cpu"), Compiler(self.compile))
        assert isinstance(game, TensorGame)
        self.game = game
        self.game_seed = seed

    def _observation(self, stored: torch.Tensor) -> np.ndarray:
        features = self.game.features(stored).float()
        return (pictures.to_bytes(features, self.config) if self.is_picture else features).numpy()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._make_game(int(self.np_random.integers(2**32)))
        self._show()
        return self._observation(self.game.observe()), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        actions = np.asarray(actions)
        if actions not in self.action_space:
            raise ValueError(f"{actions} is not in {self.action_space}")
        noise = torch.from_numpy(self.np_random.random((self.game.uniforms_per_step, self.num_envs), np.float32))
        step = self.game.step(torch.tensor(actions, dtype=torch.int64), noise)
        self._show()
        truncated = step.info.truncated.numpy() > 0
        terminated = (step.done.numpy() > 0) & ~truncated
        if self.max_episode_steps:
            truncated |= step.info.length.numpy() >= self.max_episode_steps
            self.game.tracker.done.copy_(torch.from_numpy(terminated | truncated))  # so that the next step resets
        info = {"score": step.info.score.numpy()}
        return self._observation(step.observation), step.reward.double().numpy(), terminated, truncated, info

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
