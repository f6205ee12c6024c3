"""The replica of ALE/Pong-v5: the rules, with frame skip and sticky actions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from smartpong.config.games.pong import MAX_FRAMES, PongConfig
from smartpong.core.scene import Scene
from smartpong.games.base import TensorGame
from smartpong.games.episodes import Outcome
from smartpong.games.pong import observation as pong_observation
from smartpong.games.pong import pixels
from smartpong.games.pong.rules import START, WINNING_SCORE, Court, play_frame
from smartpong.tensors.compiler import Compiler


class Pong(TensorGame[Court]):
    config: PongConfig
    same_bits_compiled = True
    shows_its_input = True

    def __init__(self, config: PongConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        super().__init__(config, seed, device, compiler)
        if config.stack:
            self.sparse_features = pixels.LitBlocks(config, device)

    def reset(self, noise: Tensor) -> Court:
        return Court(*(torch.full_like(noise[0], value, dtype=torch.int32) for value in START))

    def transition(self, state: Court, action: Tensor, noise: Tensor) -> tuple[Court, Outcome]:
        before = court = state
        chosen = pong_observation.console_action(action, self.config)
        for frame in range(self.config.frameskip):
            # The old action survives frame k only if it survived all before it, so one draw decides the whole step.
            sticks = noise[0] < self.config.sticky ** (frame + 1)
            court = play_frame(court, torch.where(sticks, court.held, chosen), self.opponent_move)
        court = court._replace(chosen=chosen, moved=court.player - before.player)
        raw_reward = (
            (court.player_score - before.player_score) - (court.opponent_score - before.opponent_score)
        ).float()
        terminated = torch.maximum(court.player_score, court.opponent_score) >= WINNING_SCORE
        return court, Outcome(
            reward=pong_observation.shaped(raw_reward, court, self.config),
            terminated=terminated,
            truncated=court.frame >= MAX_FRAMES,
            terminal=raw_reward != 0,
            raw_reward=raw_reward,
        )

    def waits_for_serve(self) -> bool:
        return bool(self.current.timer[0] > self.config.frameskip)

    def observation(self, state: Court) -> Tensor:
        return pixels.positions(state) if self.config.stack else pong_observation.state_observation(state)

    def features(self, observation: Tensor) -> Tensor:
        if not self.config.stack:
            return observation
        return pixels.arrange(pixels.draw(observation, self.config.size), self.config)

    def render_state(self, state: Court) -> Tensor:
        return pong_observation.render_state(state)

    def scene(self, render_state: Sequence[float]) -> Scene:
        return pong_observation.scene(render_state)
