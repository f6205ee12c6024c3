"""Pong as the agent and the viewer see it. The replica and the real emulator share every line."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, where

from smartpong.config.games.pong import AnyPongConfig
from smartpong.core.scene import Box, Label, Scene
from smartpong.games.base import as_rows
from smartpong.games.pong.rules import PLAYER_X, SERVE_DELAY, Court, fires, move_of

DENSE_COST = 0.05  # per step, at a distance of 40 or more
VISIBLE = ("x", "y", "opponent", "player", "opponent_score", "player_score")
WIDTH, HEIGHT, COURT_TOP, COURT_BOTTOM = 160, 210, 34, 194
PADDLE_WIDTH, PADDLE_HEIGHT, BALL_WIDTH, BALL_HEIGHT = 4, 16, 2, 4
BACKGROUND, OPPONENT, PLAYER, WHITE = "#904811", "#d5824a", "#5cba5c", "#ececec"


class Rectangle[T: (int, Tensor)](NamedTuple):
    """In screen pixels, up to and not including `right` and `bottom`."""

    left: T
    top: T
    right: T
    bottom: T


def console_action(action: Tensor, config: AnyPongConfig) -> Tensor:
    """From an index into the config's action set to the console's six."""
    action = action.to(torch.int32)
    if config.actions == 3:
        return action + action.clamp(max=1)
    return action + 2 if config.actions == 2 else action


def ball_offset(court: Court) -> Tensor:
    """How far the ball is below the middle of the player's paddle."""
    return court.y - court.player - 6


def state_observation(court: Court) -> Tensor:
    """(envs, 16), from values that the console's RAM and the agent's own history also give."""
    offset = ball_offset(court)
    ball = [
        (court.x - 128) / 40,
        (court.y - 126) / 45,
        court.vx / 2,
        court.vy / 1.5,
        (court.opponent - 120) / 45,
        torch.ones_like(offset, dtype=torch.float32),
        offset / 40,
        (offset / 10).clamp(-1.5, 1.5),
        ((court.y - court.opponent) / 10).clamp(-2, 2),
        (1 - (court.x - PLAYER_X).abs() / 24).clamp(min=0),
        court.vx.clamp(-1, 1).float(),
    ]
    always = [
        (court.player - 120) / 45,
        court.moved / 12,
        court.timer / SERVE_DELAY,
        move_of(court.chosen).float(),
        fires(court.chosen).float(),
    ]
    in_play = (court.timer == 0) & (court.y != 0)
    return as_rows([where(in_play, value, 0) for value in ball] + always)


def shaped(raw_reward: Tensor, court: Court, config: AnyPongConfig) -> Tensor:
    """The reward that the agent learns from."""
    if config.reward == "sparse":
        return raw_reward
    return raw_reward - where(court.timer == 0, DENSE_COST * (ball_offset(court).abs() / 40).clamp(max=1), 0)


def render_state(court: Court) -> Tensor:
    return torch.stack([getattr(court, name)[0] for name in VISIBLE])


def _rectangle[T: (int, Tensor)](left: T, top: T, width: int, height: int) -> Rectangle[T]:
    return Rectangle(left, top, left + width, top + height)


def sprites[T: (int, Tensor)](x: T, y: T, opponent: T, player: T) -> tuple[Rectangle[T], ...]:
    """Where the screen shows the opponent, the player and the ball, before they are clipped to the court."""
    player = (player + 1) // 2 * 2
    return (
        _rectangle(x * 0 + 16, opponent - 15, PADDLE_WIDTH, PADDLE_HEIGHT),
        _rectangle(x * 0 + 140, player - 14, PADDLE_WIDTH, PADDLE_HEIGHT),
        _rectangle(x - 49, y - 14, BALL_WIDTH, BALL_HEIGHT),
    )


def scene(render_state: Sequence[float]) -> Scene:
    x, y, opponent, player, opponent_score, player_score = map(int, render_state)
    boxes = [Box(0, 24, WIDTH, COURT_TOP - 24, WHITE), Box(0, COURT_BOTTOM, WIDTH, HEIGHT - COURT_BOTTOM, WHITE)]
    for sprite, colour in zip(sprites(x, y, opponent, player), (OPPONENT, PLAYER, WHITE), strict=True):
        top, bottom = (min(max(row, COURT_TOP), COURT_BOTTOM) for row in (sprite.top, sprite.bottom))
        boxes.append(Box(sprite.left, top, sprite.right - sprite.left, bottom - top, colour))
    labels = [Label(40, 11, str(opponent_score), OPPONENT), Label(120, 11, str(player_score), PLAYER)]
    return Scene(WIDTH, HEIGHT, 4 / 3, BACKGROUND, boxes, labels)
