"""A policy that plain torch loads, and that takes its Gymnasium game's own observations."""

from typing import Any, BinaryIO

import torch
from torch import Tensor, nn

from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.games.facts import Part
from smartpong.config.games.pong import AnyPongConfig
from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError
from smartpong.games import pictures
from smartpong.games.external.encoding import shrink
from smartpong.games.external.spaces import value_at
from smartpong.games.pong import observation as pong_observation
from smartpong.games.pong import pixels
from smartpong.games.pong.emulated import read_court
from smartpong.games.pong.rules import START, Court
from smartpong.inference.policy import Policy
from smartpong.training.assembly import Arrays

RAM, SCREEN = (128,), (210, 160)


def _copy(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Unlike `to`, this does not tie an export to its example's dtype."""
    return torch.zeros(tensor.shape, dtype=dtype).copy_(tensor)


def _area_weights(size: int, side: int) -> Tensor:
    """(side, size): how much of each new pixel an old one covers, as in the resizing of ale-py's vector env."""
    edges = torch.arange(side + 1, dtype=torch.float64) * size / side
    old = torch.arange(size)
    covered = torch.minimum(edges[1:, None], old + 1) - torch.maximum(edges[:-1, None], old)
    return (covered.clamp(min=0) * side / size).float()


class ExportedPolicy(nn.Module):
    """From one observation to the greedy action. What the agent needs of earlier steps, it remembers."""

    frames: Tensor

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.game: Any = policy.game
        self.register_buffer("frames", torch.zeros(1, self.game.stack, *self.game.shape[1:]))

    def _stack(self, frame: Tensor) -> Tensor:
        return self.frames.copy_(torch.cat([self.frames[:, 1:], frame[:, None]], 1))

    def _act(self, stored: Tensor) -> Tensor:
        return self.policy.decide(stored, torch.zeros(1)).action[0] + self.policy.first_action


class TensorGamePolicy(ExportedPolicy):
    def _takes_bytes(self) -> bool:
        return len(self.game.shape) == 3 and not self.game.declaration

    def example(self) -> tuple[Any, ...]:
        return (torch.zeros(pictures.shape_of(self.game) if self._takes_bytes() else self.game.shape),)

    def forward(self, observation: Tensor) -> Tensor:
        seen = _copy(observation, torch.float32)[None]
        return self._act(pictures.from_bytes(seen, self.game) if self._takes_bytes() else seen)


class PongPolicy(ExportedPolicy):
    chosen: Tensor
    player: Tensor

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.register_buffer("chosen", torch.zeros(1, dtype=torch.int32))
        self.register_buffer("player", torch.tensor([START[Court._fields.index("player")]], dtype=torch.int32))

    def example(self) -> tuple[Any, ...]:
        return (torch.zeros(SCREEN if self.game.stack else RAM, dtype=torch.uint8),)

    def forward(self, observation: Tensor) -> Tensor:
        game = self.game
        if game.stack:
            frame = pixels.fractions(pixels.count_foreground(observation[None], game.size), game.size)
            stored = pixels.arrange(self._stack(frame), game)
        else:
            court = read_court(observation[None])
            moved = court.player - self.player
            stored = pong_observation.state_observation(court._replace(chosen=self.chosen, moved=moved))
            self.player.copy_(court.player)
        return self.chosen.copy_(pong_observation.console_action(self._act(stored)[None], game))[0].clone()


class AtariPolicy(ExportedPolicy):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.rows, self.columns = (_area_weights(size, self.game.size) for size in self.game.facts.screen)

    def example(self) -> tuple[Any, ...]:
        return (torch.zeros(self.game.facts.screen if self.game.stack else RAM, dtype=torch.uint8),)

    def forward(self, observation: Tensor) -> Tensor:
        if not self.game.stack:
            return self._act(observation[None])
        if self.game.native:
            frame = (self.rows @ observation.float() @ self.columns.T).round()[None]
        else:
            frame = shrink(observation[None, None], *self.game.shape[1:])[0].float()
        return self._act(self._stack(frame))


def _example_of(parts: list[Part], depth: int = 0) -> Any:
    """Zeros, in the dicts and tuples that the parts' paths lead through."""
    if len(parts[0].path) == depth:
        return torch.zeros(parts[0].shape)
    keys = dict.fromkeys(part.path[depth] for part in parts)
    inner = {key: _example_of([part for part in parts if part.path[depth] == key], depth + 1) for key in keys}
    if parts[0].in_tuple[depth]:  # a part that is left out keeps its place
        return tuple(inner.get(place) for place in range(max(map(int, keys)) + 1))
    return inner


class GymnasiumPolicy(ExportedPolicy):
    def example(self) -> tuple[Any, ...]:
        observation = _example_of(list(self.game.facts.parts))
        return (observation, torch.ones(len(self.game.action_names))) if self.game.masked else (observation,)

    def forward(self, observation: Any, action_mask: Tensor | None = None) -> Tensor:
        assert self.policy.encoder
        row = [_copy(value_at(observation, part.path), torch.float64).flatten() for part in self.game.facts.parts]
        if action_mask is not None:
            legal = _copy(action_mask, torch.bool)
            row.append((legal | ~legal.any()).double())
        return self._act(self.policy.encoder(torch.cat(row)[None]).float())


def export(config: RunConfig, arrays: Arrays, out: BinaryIO) -> None:
    """Writes a torch.export archive."""
    game = config.game
    if not config.agent.learns:
        raise SmartPongError("A random run has no policy to export.")
    policy = Policy(config, arrays)
    module: PongPolicy | AtariPolicy | GymnasiumPolicy | TensorGamePolicy
    if isinstance(game, AnyPongConfig):
        module = PongPolicy(policy)
    elif isinstance(game, GymnasiumConfig):
        module = AtariPolicy(policy) if game.is_atari else GymnasiumPolicy(policy)
    else:
        module = TensorGamePolicy(policy)
    torch.export.save(torch.export.export(module, module.example()), out)
