"""A trained agent as a plain function, for use outside SmartPong's loop."""

import numpy as np
import numpy.typing as npt
import torch

from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.core.errors import SmartPongError
from smartpong.games.external.gymnasium_games import network_input
from smartpong.training.assembly import Arrays, load_agent


class Policy:
    """`policy(observation)` is the greedy action, for one observation or for a batch of them.

    It builds no game, so it imports no game's module.
    """

    def __init__(self, config: RunConfig, arrays: Arrays) -> None:
        game = self.game = config.game.model_copy(update={"envs": 1})
        self.kind = game.facts.kind if isinstance(game, GymnasiumConfig) else "numbers"
        self.facts = game.facts if isinstance(game, GymnasiumConfig) else None
        self.first_action = self.facts.first_action if self.facts else 0
        self.shape = (1,) if self.kind == "index" else game.shape
        self.agent = load_agent(
            config.model_copy(update={"game": game}), torch.zeros(1, *self.shape), self._features, arrays
        )

    def _features(self, observation: torch.Tensor) -> torch.Tensor:
        return network_input(self.game, observation) if isinstance(self.game, GymnasiumConfig) else observation

    def stored(self, observation: torch.Tensor) -> torch.Tensor:
        """One of Gymnasium's observations, or a batch of them, as the agent stores them."""
        batch = observation.float()
        if self.facts and self.kind == "index":
            batch = batch[..., None] - self.facts.first_index
        elif self.facts and self.kind == "image" and not self.facts.channels_first:
            batch = batch[..., None] if batch.shape[-2:] == self.shape[1:] and self.shape[0] == 1 else batch
            batch = batch.movedim(-1, -3) if batch.dim() >= 3 else batch
        if batch.shape not in (self.shape, (*batch.shape[:1], *self.shape)):
            raise SmartPongError(
                f"This policy takes observations of shape {self.shape}, not {tuple(batch.shape)}. "
                "Flatten a tuple or dict with gymnasium.spaces.flatten. "
                "For Atari's own RAM or screen, use `smartpong export RUN policy.pt2`."
            )
        return batch

    def _decide(self, observation: npt.ArrayLike) -> tuple[Decision, bool]:
        """Also says whether it was one observation."""
        stored = self.stored(torch.tensor(np.ascontiguousarray(observation)).view(np.shape(observation)))
        batch = stored.reshape(-1, *self.shape)
        return self.agent.act_greedy(batch, torch.rand(len(batch))), stored.shape == self.shape

    def __call__(self, observation: npt.ArrayLike) -> int | np.ndarray:
        decision, single = self._decide(observation)
        action = decision.action + self.first_action
        return int(action) if single else action.numpy()

    def outputs(self, observation: npt.ArrayLike) -> np.ndarray:
        """Each action's probability or Q value."""
        decision, single = self._decide(observation)
        return (decision.outputs[:, 0] if single else decision.outputs.T).numpy()
