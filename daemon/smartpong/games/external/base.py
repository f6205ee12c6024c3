"""The base of the games that a vector env plays on the CPU."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.core.game import Game, TimeStep
from smartpong.core.scene import Scene
from smartpong.games.episodes import EpisodeTracker, Outcome
from smartpong.games.external.vector_envs import StepResults, VectorEnv
from smartpong.games.seen import as_rgb

KEPT_PICTURES = 3200


class ExternalGame(Game):
    """Its replays are small pictures. They stay here, and a step's `render_state` is only a picture's number."""

    config: GameConfig
    aspect = 4 / 3
    evaluating = False
    keeps_seen = False  # whether the agent sees a picture, and another than the replays show

    def __init__(self, config: GameConfig, seed: int, device: torch.device, vector_env: VectorEnv) -> None:
        self.config = config
        self.envs = config.envs
        self.seed = seed
        self.device = device
        self.vector_env = vector_env
        self.restart()

    @property
    def untraced(self) -> set[str]:
        """Only `features` is compiled, which reads the config alone."""
        return vars(self).keys() - {"config"}

    @abstractmethod
    def encode(self, frames: np.ndarray) -> Tensor:
        """From the vector env's frames to stored ones, on the CPU."""

    @abstractmethod
    def outcome(self, results: StepResults) -> Outcome:
        """On the CPU."""

    @abstractmethod
    def picture(self) -> np.ndarray | None:
        """Env 0 now, as small (height, width) or (height, width, 3) bytes."""

    def env_action(self, action: Tensor) -> Tensor:
        return action

    def restart(self) -> None:
        self.frames = self.vector_env.reset(self.seed)
        self.frame = self.encode(self.frames)
        self.tracker = EpisodeTracker(self.frame, self.config.stack, torch.float64)
        self.pictures: dict[int, np.ndarray] = {}
        self.seen: dict[int, Tensor] = {}  # the observations of those steps
        self.steps = 0
        self.rendering = True

    def observe(self) -> Tensor:
        return self.tracker.observation(self.frame).to(self.device)

    def render_state(self) -> Tensor:
        number = self.steps % 2**24  # exact in float32
        if self.rendering and (picture := self.picture()) is not None:
            self.pictures[number] = picture
            if self.keeps_seen:
                self.seen[number] = self.tracker.observation(self.frame)[:1].clone()
            for kept in (self.pictures, self.seen):
                if len(kept) > KEPT_PICTURES:
                    del kept[next(iter(kept))]
        return torch.tensor([number])

    def step(self, action: Tensor, noise: Tensor) -> TimeStep:
        render_state = self.render_state()
        results = self.vector_env.step(self.env_action(action.cpu()).numpy())
        self.frames = results.frames
        self.frame = self.encode(results.frames)
        self.steps += 1
        step = self.tracker.update(self.outcome(results), self.frame, render_state)
        # CUDA has read pageable memory by the time that such a copy returns, so nothing has to keep it.
        return step._replace(observation=step.observation.to(self.device, non_blocking=True))

    def skip_finished(self, finished: Tensor) -> None:
        """Says that these envs are no longer read."""
        self.vector_env.skip_finished(finished.numpy())

    def scene(self, render_state: Sequence[float]) -> Scene | None:
        picture = self.pictures.get(int(render_state[0]))
        if picture is None:
            return None
        rgb = np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))
        return Scene.of_pixels(rgb.tobytes(), picture.shape[1], len(picture), self.aspect)

    def replay_scenes(self, render_states: Sequence[Sequence[float]]) -> list[Scene | None]:
        scenes = super().replay_scenes(render_states)
        for place, (scene, row) in enumerate(zip(scenes, render_states, strict=True)):
            if scene and (observation := self.seen.get(int(row[0]))) is not None:
                scenes[place] = scene.with_seen(as_rgb(self.features(observation), self.config)[0])
        return scenes

    def close(self) -> None:
        self.vector_env.close()
