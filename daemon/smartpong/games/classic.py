"""A simple Pong. The agent has the right paddle."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, where

from smartpong.config.games.classic import MAX_STEPS, ClassicConfig
from smartpong.core.scene import Box, Label, Scene
from smartpong.games.base import TensorGame, as_rows
from smartpong.games.episodes import Outcome
from smartpong.games.pong.rules import WINNING_SCORE

WIDTH, HEIGHT, BALL, PADDLE_WIDTH = 160, 120, 3, 3
GOAL_X, WALL_Y = 72.0, (HEIGHT - BALL) / 2  # from the centre of the court, to where the ball's centre turns
PADDLE_SPEED = 4.0
OFFSET_RANGE = 40
BACKGROUND, NET, LEFT, RIGHT, WHITE = "#1c1c1c", "#4e4e4e", "#ff8700", "#5fd75f", "#eeeeee"


class ClassicState(NamedTuple):
    """Each value is (envs,). Positions are centres, measured from the middle of the court."""

    x: Tensor
    y: Tensor
    vx: Tensor
    vy: Tensor
    player: Tensor
    opponent: Tensor
    player_score: Tensor
    opponent_score: Tensor
    steps: Tensor


class Classic(TensorGame[ClassicState]):
    config: ClassicConfig
    uniforms_per_step = 2

    def reset(self, noise: Tensor) -> ClassicState:
        zero, speed = torch.zeros_like(noise[0]), self.config.ball_speed
        return ClassicState(zero, (noise[0] - 0.5) * WALL_Y, zero + speed, (noise[1] - 0.5) * speed, *[zero] * 5)

    def transition(self, state: ClassicState, action: Tensor, noise: Tensor) -> tuple[ClassicState, Outcome]:
        speed = self.config.ball_speed
        reach = (self.config.paddle_size + BALL) / 2
        limit = (HEIGHT - self.config.paddle_size) / 2
        move = where(action == 1, -PADDLE_SPEED, where(action == 2, PADDLE_SPEED, 0))
        player = (state.player + move).clamp(-limit, limit)
        if self.opponent_move is None:
            top_speed = self.config.opponent_skill * speed
            opponent = state.opponent + (state.y - state.opponent).clamp(-top_speed, top_speed)
        else:
            opponent = state.opponent + self.opponent_move * PADDLE_SPEED
        opponent = opponent.clamp(-limit, limit)

        x, y = state.x + state.vx, state.y + state.vy
        vy = where(y.abs() > WALL_Y, -state.vy, state.vy)
        y = 2 * y.clamp(-WALL_Y, WALL_Y) - y

        # The further from the paddle's middle that the ball hits, the steeper it leaves.
        arrived = x.abs() >= GOAL_X
        offset = (y - where(x > 0, player, opponent)) / reach
        hit = arrived & (offset.abs() <= 1)
        missed = arrived & (offset.abs() > 1)
        reward = where(missed, -x.sign(), 0)
        serve = self.reset(noise)  # toward the side that lost the point
        after = ClassicState(
            x=where(missed, 0, x.clamp(-GOAL_X, GOAL_X)),
            y=where(missed, serve.y, y),
            vx=where(hit, -state.vx, state.vx),
            vy=where(missed, serve.vy, where(hit, offset * speed, vy)),
            player=player,
            opponent=opponent,
            player_score=state.player_score + reward.clamp(min=0),
            opponent_score=state.opponent_score - reward.clamp(max=0),
            steps=state.steps + 1,
        )
        terminated = torch.maximum(after.player_score, after.opponent_score) >= WINNING_SCORE
        return after, Outcome(reward, terminated, truncated=after.steps >= MAX_STEPS, terminal=missed)

    def observation(self, state: ClassicState) -> Tensor:
        ball = [state.x / GOAL_X, state.y / WALL_Y, state.vx.sign(), state.vy / self.config.ball_speed]
        offset = (state.y - state.player) / OFFSET_RANGE
        return as_rows(
            [value.clamp(-1, 1) for value in (*ball, state.player / WALL_Y, state.opponent / WALL_Y, offset)]
        )

    def scene(self, render_state: Sequence[float]) -> Scene:
        x, y, _, _, player, opponent, player_score, opponent_score, _ = render_state

        def centred(x: float, y: float, width: float, height: float, colour: str) -> Box:
            return Box(round(x + (WIDTH - width) / 2, 1), round(y + (HEIGHT - height) / 2, 1), width, height, colour)

        side, size = GOAL_X + (BALL + PADDLE_WIDTH) / 2, self.config.paddle_size
        paddles = [centred(-side, opponent, PADDLE_WIDTH, size, LEFT), centred(side, player, PADDLE_WIDTH, size, RIGHT)]
        boxes = [centred(0, 0, 1, HEIGHT, NET), *paddles, centred(x, y, BALL, BALL, WHITE)]
        labels = [Label(60, 10, f"{opponent_score:.0f}", LEFT), Label(100, 10, f"{player_score:.0f}", RIGHT)]
        return Scene(WIDTH, HEIGHT, WIDTH / HEIGHT, BACKGROUND, boxes, labels)
