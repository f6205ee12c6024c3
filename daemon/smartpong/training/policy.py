"""A trained agent as a plain function, for use outside SmartPong's loop."""

import numpy as np
import numpy.typing as npt
import torch

from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.core.errors import SmartPongError
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.training.assembly import Arrays
from smartpong.training.evaluation import CPU, load_agent


class Policy:
    """`policy(observation)` is the greedy action, for one observation of the run's game or for a batch of them."""

    def __init__(self, config: RunConfig, arrays: Arrays) -> None:
        self.config = config.model_copy(update={"game": config.game.model_copy(update={"envs": 1})})
        self.agent = load_agent(self.config, make_game(self.config.game, 0, CPU, Compiler(False)), arrays)

    def _decide(self, observation: npt.ArrayLike) -> tuple[Decision, bool]:
        batch, shape = torch.as_tensor(np.asarray(observation)).float(), self.config.game.shape
        if batch.shape not in (shape, (*batch.shape[:1], *shape)):
            raise SmartPongError(f"This policy takes observations of shape {shape}, not {tuple(batch.shape)}.")
        single = batch.shape == shape
        batch = batch.reshape(-1, *shape)
        return self.agent.exploit(batch, torch.rand(len(batch))), single

    def __call__(self, observation: npt.ArrayLike) -> int | np.ndarray:
        decision, single = self._decide(observation)
        return int(decision.action) if single else decision.action.numpy()

    def outputs(self, observation: npt.ArrayLike) -> np.ndarray:
        """Each action's probability or Q value."""
        decision, single = self._decide(observation)
        return decision.outputs.T.numpy()[0 if single else slice(None)]
