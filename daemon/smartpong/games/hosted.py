"""What the games that run on the CPU share, whatever device the learner is on."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.core.game import Game, Step
from smartpong.core.scene import Scene
from smartpong.games.base import Accounts, Outcome
from smartpong.games.consoles import Consoles, Results

C = TypeVar("C", bound=GameConfig)
KEPT_PICTURES = 3200


class HostedGame(Game, Generic[C]):
    """Its replays are small pictures. They stay here, and a step's `view` is only a picture's number."""

    draws = 0
    aspect = 4 / 3

    def __init__(self, config: C, seed: int, device: torch.device, consoles: Consoles) -> None:
        self.config, self.envs, self.seed, self.device, self.consoles = config, config.envs, seed, device, consoles
        self.restart()

    @abstractmethod
    def perceive(self, frames: np.ndarray) -> Tensor:
        """From the consoles' frames to stored ones, on the CPU."""

    @abstractmethod
    def judge(self, results: Results) -> Outcome:
        """On the CPU."""

    @abstractmethod
    def picture(self) -> np.ndarray | None:
        """Env 0 now, as small (height, width) or (height, width, 3) bytes."""

    def buttons(self, action: Tensor) -> Tensor:
        return action

    def restart(self) -> None:
        self.frames = self.consoles.reset(self.seed)
        self.frame = self.perceive(self.frames)
        self.accounts = Accounts(self.frame, self.config.stack, torch.float64)
        self.pictures: dict[int, np.ndarray] = {}
        self.steps, self.filming = 0, True

    def observe(self) -> Tensor:
        return self.accounts.observation(self.frame).to(self.device)

    def view(self) -> Tensor:
        number = self.steps % 2**24  # exact in float32
        if self.filming and (picture := self.picture()) is not None:
            self.pictures[number] = picture
            if len(self.pictures) > KEPT_PICTURES:
                del self.pictures[next(iter(self.pictures))]
        return torch.tensor([number])

    def step(self, action: Tensor, noise: Tensor) -> Step:
        view = self.view()
        results = self.consoles.step(self.buttons(action.cpu()).numpy())
        self.frames, self.frame, self.steps = results.frames, self.perceive(results.frames), self.steps + 1
        step = self.accounts.book(self.judge(results), self.frame, view)
        # CUDA has read pageable memory by the time that such a copy returns, so nothing has to keep it.
        return step._replace(observation=step.observation.to(self.device, non_blocking=True))

    def retire(self, finished: Tensor) -> None:
        self.filming = not finished[0] and self.steps < KEPT_PICTURES
        self.consoles.retire(finished.numpy())

    def scene(self, view: Sequence[float]) -> Scene | None:
        if (picture := self.pictures.get(int(view[0]))) is None:
            return None
        rgb = np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))
        return Scene.of_pixels(rgb.tobytes(), picture.shape[1], len(picture), self.aspect)

    def close(self) -> None:
        self.consoles.close()
