"""A policy that plain torch loads, and that takes its Gymnasium game's own observations."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.games.pong import AnyPongConfig
from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError
from smartpong.games.external.vector_envs import atari_options
from smartpong.games.pong import observation as pong_observation
from smartpong.games.pong import pixels
from smartpong.games.pong.emulated import read_court
from smartpong.games.pong.rules import START, Court
from smartpong.inference.policy import Policy
from smartpong.training.assembly import Arrays

RAM, SCREEN = (128,), (210, 160)


class ExportedPolicy(nn.Module):
    """From one observation to the greedy action. What the agent needs of earlier steps, it remembers."""

    frames: Tensor
    chosen: Tensor
    player: Tensor

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.game = policy.game
        self.register_buffer("frames", torch.zeros(1, self.game.stack, *self.game.shape[1:]))
        self.register_buffer("chosen", torch.zeros(1, dtype=torch.int32))
        self.register_buffer("player", torch.tensor([START[Court._fields.index("player")]], dtype=torch.int32))

    def _stack(self, frame: Tensor) -> Tensor:
        return self.frames.copy_(torch.cat([self.frames[:, 1:], frame[:, None]], 1))

    def _pong(self, seen: Tensor, game: AnyPongConfig) -> Tensor:
        if game.stack:
            frame = pixels.fractions(pixels.count_foreground(seen, game.size), game.size)
            return pixels.arrange(self._stack(frame), game)
        court = read_court(seen)
        observation = pong_observation.state_observation(
            court._replace(chosen=self.chosen, moved=court.player - self.player)
        )
        self.player.copy_(court.player)
        return observation

    def forward(self, observation: Tensor) -> Tensor:
        game, seen = self.game, observation[None]
        if isinstance(game, AnyPongConfig):
            seen = self._pong(seen, game)
        elif game.stack:
            seen = self._stack(functional.interpolate(seen[None].float(), game.shape[1:], mode="area")[0])
        else:
            seen = self.policy.stored(observation)[None]
        action = self.policy.agent.act_greedy(seen, torch.zeros(1)).action + self.policy.first_action
        if isinstance(game, AnyPongConfig):
            action = self.chosen.copy_(pong_observation.console_action(action, game))
        return action[0].clone()


def export(config: RunConfig, arrays: Arrays, out: Path) -> str:
    """Writes a torch.export archive, and returns what the policy takes."""
    game = config.game
    if not config.agent.learns:
        raise SmartPongError("A random run has no policy to export.")
    if isinstance(game, AnyPongConfig) or (isinstance(game, GymnasiumConfig) and game.facts.kind == "atari"):
        example = torch.zeros(SCREEN if game.stack else RAM, dtype=torch.uint8)
        options: dict[str, Any] = {"obs_type": "grayscale" if game.stack else "ram"}
        options |= game.options if isinstance(game, GymnasiumConfig) else {}
        unusual = game.unusual_settings()
        options |= atari_options(unusual.get("frameskip"), unusual.get("sticky"))
        keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
        takes = f"gymnasium.make({game.evaluation_id!r}, {keywords})"
    else:
        kind = game.facts.kind if isinstance(game, GymnasiumConfig) else "numbers"
        last = isinstance(game, GymnasiumConfig) and not game.facts.channels_first
        shape = {"index": (), "image": (*game.shape[1:], game.shape[0]) if last else game.shape}.get(kind, game.shape)
        example = torch.zeros(shape, dtype={"index": torch.int64, "image": torch.uint8}.get(kind, torch.float32))
        takes = game.id
    with out.open("wb") as file:
        torch.export.save(torch.export.export(ExportedPolicy(Policy(config, arrays)), (example,)), file)
    return takes
