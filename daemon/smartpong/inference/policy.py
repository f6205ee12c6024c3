"""A trained agent as a plain function, for use outside SmartPong's loop."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from smartpong.agents.parts.actions import ILLEGAL, is_legal, legal_actions
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.core.errors import SmartPongError
from smartpong.games import pictures
from smartpong.games.external import spaces
from smartpong.games.external.encoding import RowEncoder, network_input
from smartpong.games.external.row_env import read_row
from smartpong.training.assembly import Arrays, load_agent


def _as_tensor(array: Any) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array)).view(np.shape(array))


def _nth(batch: Any, number: int) -> Any:
    """One observation of a batch, as Gymnasium's vector envs give it."""
    if isinstance(batch, dict):
        return {key: _nth(value, number) for key, value in batch.items()}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(_nth(value, number) for value in batch)
    return batch[number]


def _within(decision: Decision, legal: Tensor) -> Decision:
    """An illegal action becomes the best legal one."""
    best = torch.where(legal, decision.outputs, ILLEGAL).argmax(0)
    return decision._replace(action=torch.where(legal.gather(0, decision.action[None])[0], decision.action, best))


class Policy:
    """`policy(observation)` is the greedy action, for one observation or for a batch of them.

    It builds no game, so it imports no game's module.
    """

    def __init__(self, config: RunConfig, arrays: Arrays) -> None:
        game = self.game = config.game.with_envs(1)
        self.first_action = 0
        self.encoder = None
        self.features: Callable[[Tensor], Tensor] = Tensor.float
        example = torch.zeros(1, *game.shape)
        if isinstance(game, GymnasiumConfig):
            self.first_action = game.facts.first_action
            self.features = functools.partial(network_input, game)
            if not game.is_atari:
                self.encoder = RowEncoder(game)
                example = self.encoder(torch.zeros(1, self.encoder.values + game.masked * len(game.action_names)))
        self.agent = load_agent(config.model_copy(update={"game": game}), example, self.features, arrays)

    def decide(self, stored: Tensor, uniform: Tensor) -> Decision:
        """For a batch of observations as the agent stores them."""
        decision = self.agent.act_greedy(stored, uniform)
        return _within(decision, legal_actions(stored, len(self.game.action_names))) if self.game.masked else decision

    def _own_stored(self, observation: Any) -> tuple[Tensor, bool]:
        """For SmartPong's own games, and for Atari's once it is scaled and stacked."""
        batch = _as_tensor(observation)
        if batch.dtype == torch.uint8 and self.game.on_device and len(self.game.shape) == 3 and batch.dim() >= 3:
            batch = pictures.from_bytes(batch, self.game)
        shape = self.game.shape
        if batch.shape not in (shape, (*batch.shape[:1], *shape)):
            raise SmartPongError(
                f"This policy takes observations of shape {shape}, not {tuple(batch.shape)}. "
                "For Atari's own RAM or screen, use `smartpong export RUN policy.pt2`."
            )
        return batch.float().reshape(-1, *shape), batch.shape == shape

    def _legal(self, observation: Any, action_mask: Any, count: int) -> list[Any]:
        """For each observation, or None in a game with no mask."""
        if not self.game.masked:
            return [None] * count
        if action_mask is None and isinstance(observation, dict):
            action_mask = observation.get("action_mask")
        if action_mask is None:
            warnings.warn("This agent was trained with an action mask. Pass action_mask=.", stacklevel=5)
        masks = [None] * count if action_mask is None else np.asarray(action_mask).reshape(count, -1)
        return [spaces.read_action_mask(mask, len(self.game.action_names)) for mask in masks]

    def _gymnasium_stored(self, encoder: RowEncoder, observation: Any, action_mask: Any) -> tuple[Tensor, bool]:
        facts = encoder.facts
        first = facts.parts[0]
        is_array = not isinstance(observation, dict | tuple)
        shape = np.shape(observation) if is_array else ()
        is_own_shape = not first.path and first.shape in (shape, shape[1:])
        if facts.kind == "numbers" and shape[-1:] == facts.shape and len(shape) <= 2 and not is_own_shape:
            flat = _as_tensor(observation).float().reshape(-1, *facts.shape)  # from gymnasium.spaces.flatten
            if self.game.masked:
                flat = torch.cat([flat, _as_tensor(self._legal(None, action_mask, len(flat)))], 1)
            return flat, len(shape) == 1
        if facts.is_flattened:
            if not is_array:
                raise SmartPongError("This run did not record its space. Use gymnasium.spaces.flatten first.")
            observation = np.reshape(observation, -1 if np.size(observation) == first.size else (-1, first.size))

        given = np.shape(spaces.value_at(observation, first.path))
        is_batch = given != first.shape and bool(given) and spaces.same_shape(given[1:], first.shape)
        singles = [_nth(observation, number) for number in range(given[0])] if is_batch else [observation]
        legal = self._legal(observation, action_mask, len(singles))
        rows = [read_row(facts, single, mask) for single, mask in zip(singles, legal, strict=True)]
        return encoder(torch.from_numpy(np.stack(rows))), not is_batch

    def _decide(self, observation: Any, action_mask: Any) -> tuple[Decision, bool]:
        """Also says whether it was one observation."""
        if self.encoder:
            stored, is_single = self._gymnasium_stored(self.encoder, observation, action_mask)
        else:
            stored, is_single = self._own_stored(observation)
        decision = self.decide(stored, torch.rand(len(stored)))
        if action_mask is not None and not self.game.masked:
            decision = _within(decision, _as_tensor(action_mask).reshape(len(stored), -1).T != 0)
        return decision, is_single

    def __call__(self, observation: Any, action_mask: npt.ArrayLike | None = None) -> int | np.ndarray:
        decision, is_single = self._decide(observation, action_mask)
        action = decision.action + self.first_action
        return int(action) if is_single else action.numpy()

    def outputs(self, observation: Any, action_mask: npt.ArrayLike | None = None) -> np.ndarray:
        """Each action's probability or Q value. An illegal action's Q value is minus infinity."""
        decision, is_single = self._decide(observation, action_mask)
        outputs = torch.where(is_legal(decision.outputs), decision.outputs, -torch.inf)
        return (outputs[:, 0] if is_single else outputs.T).numpy()
