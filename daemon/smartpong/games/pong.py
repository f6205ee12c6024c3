"""The replica of ALE/Pong-v5: the rules, with frame skip and sticky actions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from smartpong.config.games.pong import PongConfig
from smartpong.core.scene import Scene
from smartpong.games import pong_pixels, pong_view
from smartpong.games.base import Outcome, TensorGame
from smartpong.games.pong_rules import MAX_FRAMES, START, WINNING_SCORE, Court, play_frame


class Pong(TensorGame[PongConfig, Court]):
    draws = 1

    def start(self, noise: Tensor) -> Court:
        return Court(*(torch.full_like(noise[0], value, dtype=torch.int32) for value in START))

    def advance(self, values: Court, action: Tensor, noise: Tensor) -> tuple[Court, Outcome]:
        before = court = values
        chosen = pong_view.console_action(action, self.config)
        for frame in range(self.config.frameskip):
            # The old action survives frame k only if it survived all before it, so one draw decides the whole step.
            sticks = noise[0] < self.config.sticky ** (frame + 1)
            court = play_frame(court, torch.where(sticks, court.held, chosen))
        court = court._replace(chosen=chosen, moved=court.player - before.player)
        gain = ((court.player_score - before.player_score) - (court.opponent_score - before.opponent_score)).float()
        over = torch.maximum(court.player_score, court.opponent_score) >= WINNING_SCORE
        reward, cut = pong_view.shaped(gain, court, self.config), court.frame >= MAX_FRAMES
        return court, Outcome(gain=gain, points=gain, reward=reward, stop=gain != 0, over=over, cut=cut)

    def look(self, values: Court) -> Tensor:
        return pong_pixels.positions(values) if self.config.stack else pong_view.state_observation(values)

    def features(self, observation: Tensor) -> Tensor:
        if not self.config.stack:
            return observation
        return pong_pixels.arrange(pong_pixels.draw(observation, self.config.size), self.config)

    def view(self, values: Court) -> Tensor:
        return pong_view.view(values)

    def scene(self, view: Sequence[float]) -> Scene:
        return pong_view.scene(view)

    def estimate(self, gains: float, losses: float, episodes: float) -> float | None:
        return pong_view.implied_score(gains, losses)
