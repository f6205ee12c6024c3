"""A dataset, turned back into rollouts."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from smartpong.core.errors import SmartPongError
from smartpong.core.game import EpisodeInfo, Game, TimeStep


class DatasetGame(Game):
    """A dataset in a game's place. Each env reads on from a row of its own, and the recorded actions are taken."""

    def __init__(self, columns: Mapping[str, np.ndarray], real: Game, seed: int, device: torch.device) -> None:
        self.envs = real.envs
        self.features = real.features  # type: ignore[method-assign]
        self.sparse_features = real.sparse_features
        self.size = len(columns["action"])
        example = real.observe()[0]
        real.close()
        if columns["observation"][0].size != example.numel():
            raise SmartPongError(
                f"The dataset's observations have {columns['observation'][0].size} values, and this game's have "
                f"{example.numel()}."
            )
        dtypes = {"observation": example.dtype, "action": torch.int64}
        self.columns = {}
        for name, column in columns.items():
            self.columns[name] = torch.as_tensor(column, dtype=dtypes.get(name, torch.float32), device=device)
        self.columns["observation"] = self.columns["observation"].reshape(self.size, *example.shape)
        self.rows = (torch.arange(self.envs, device=device) * self.size // self.envs + seed) % self.size

    def observe(self) -> Tensor:
        return self.columns["observation"][self.rows]

    def played_action(self, action: Tensor) -> Tensor:
        return self.columns["action"][self.rows]

    def step(self, action: Tensor, noise: Tensor) -> TimeStep:
        reward, terminal, done, valid = (self.columns[name][self.rows] for name in ("reward", "stop", "ended", "valid"))
        self.rows.copy_((self.rows + 1) % self.size)
        zero = torch.zeros_like(reward)
        return TimeStep(self.observe(), reward, terminal, done, valid, EpisodeInfo(*[zero] * 5), zero[:1])

    def state(self) -> dict[str, Tensor]:
        """By its name in stored checkpoints."""
        return {"places": self.rows}
