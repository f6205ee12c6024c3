"""A simple Pong. The agent has the right paddle."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, where

from smartpong.config.games.classic import ClassicConfig
from smartpong.core.scene import Box, Label, Scene
from smartpong.games.base import Outcome, TensorGame, as_rows
from smartpong.games.pong_rules import WINNING_SCORE
from smartpong.games.pong_view import implied_score

WIDTH, HEIGHT, BALL, PADDLE_WIDTH = 160, 120, 3, 3
GOAL_X, WALL_Y = 72.0, (HEIGHT - BALL) / 2  # from the centre of the court, to where the ball's centre turns
PADDLE_SPEED = 4.0
OFFSET_RANGE = 40
MAX_STEPS = 30_000
BACKGROUND, NET, LEFT, RIGHT, WHITE = "#1c1c1c", "#4e4e4e", "#ff8700", "#5fd75f", "#eeeeee"


class Table(NamedTuple):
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


class Classic(TensorGame[ClassicConfig, Table]):
    draws = 2
    rival: int | None = None  # an action here steers the left paddle, in place of the built-in opponent

    def start(self, noise: Tensor) -> Table:
        zero, speed = torch.zeros_like(noise[0]), self.config.ball_speed
        return Table(zero, (noise[0] - 0.5) * WALL_Y, zero + speed, (noise[1] - 0.5) * speed, *[zero] * 5)

    def advance(self, values: Table, action: Tensor, noise: Tensor) -> tuple[Table, Outcome]:
        speed, reach = self.config.ball_speed, (self.config.paddle_size + BALL) / 2
        limit, chase = (HEIGHT - self.config.paddle_size) / 2, self.config.opponent_skill * speed
        player = (values.player + where(action == 1, -PADDLE_SPEED, where(action == 2, PADDLE_SPEED, 0))).clamp(
            -limit, limit
        )
        move = (
            (values.y - values.opponent).clamp(-chase, chase)
            if self.rival is None
            else (0, -1, 1)[self.rival] * PADDLE_SPEED
        )
        opponent = (values.opponent + move).clamp(-limit, limit)

        x, y = values.x + values.vx, values.y + values.vy
        vy = where(y.abs() > WALL_Y, -values.vy, values.vy)
        y = 2 * y.clamp(-WALL_Y, WALL_Y) - y

        # The further from the paddle's middle that the ball hits, the steeper it leaves.
        arrived, offset = x.abs() >= GOAL_X, (y - where(x > 0, player, opponent)) / reach
        hit, missed = arrived & (offset.abs() <= 1), arrived & (offset.abs() > 1)
        gain = where(missed, -x.sign(), 0)
        serve = self.start(noise)  # toward the side that lost the point
        table = Table(
            x=where(missed, 0, x.clamp(-GOAL_X, GOAL_X)),
            y=where(missed, serve.y, y),
            vx=where(hit, -values.vx, values.vx),
            vy=where(missed, serve.vy, where(hit, offset * speed, vy)),
            player=player,
            opponent=opponent,
            player_score=values.player_score + gain.clamp(min=0),
            opponent_score=values.opponent_score - gain.clamp(max=0),
            steps=values.steps + 1,
        )
        over = torch.maximum(table.player_score, table.opponent_score) >= WINNING_SCORE
        return table, Outcome(gain=gain, points=gain, reward=gain, stop=missed, over=over, cut=table.steps >= MAX_STEPS)

    def look(self, values: Table) -> Tensor:
        ball = [values.x / GOAL_X, values.y / WALL_Y, values.vx.sign(), values.vy / self.config.ball_speed]
        offset = (values.y - values.player) / OFFSET_RANGE
        return as_rows(
            [value.clamp(-1, 1) for value in (*ball, values.player / WALL_Y, values.opponent / WALL_Y, offset)]
        )

    def view(self, values: Table) -> Tensor:
        return torch.stack([value[0] for value in values])

    def scene(self, view: Sequence[float]) -> Scene:
        x, y, _, _, player, opponent, player_score, opponent_score, _ = view

        def centred(x: float, y: float, width: float, height: float, colour: str) -> Box:
            return Box(round(x + (WIDTH - width) / 2, 1), round(y + (HEIGHT - height) / 2, 1), width, height, colour)

        side, size = GOAL_X + (BALL + PADDLE_WIDTH) / 2, self.config.paddle_size
        paddles = [centred(-side, opponent, PADDLE_WIDTH, size, LEFT), centred(side, player, PADDLE_WIDTH, size, RIGHT)]
        boxes = [centred(0, 0, 1, HEIGHT, NET), *paddles, centred(x, y, BALL, BALL, WHITE)]
        labels = [Label(60, 10, f"{opponent_score:.0f}", LEFT), Label(100, 10, f"{player_score:.0f}", RIGHT)]
        return Scene(WIDTH, HEIGHT, WIDTH / HEIGHT, BACKGROUND, boxes, labels)

    def estimate(self, gains: float, losses: float, episodes: float) -> float | None:
        return implied_score(gains, losses)
