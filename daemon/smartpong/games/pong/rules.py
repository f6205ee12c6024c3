"""The rules of Atari Pong, one frame at a time, in the console's own integer coordinates.

They were found by watching the emulator's RAM (mode 0, difficulty 0), and a test holds them to it on every frame.
"""

from typing import NamedTuple

import torch
from torch import Tensor, where

WINNING_SCORE = 21
FIRST_COUNTER = 71  # the console's frame counter at reset
SERVE_DELAY = 63
CENTRE = 128
LEFT_GOAL, RIGHT_GOAL = 52, 205
TOP_WALL, BOTTOM_WALL = 45, 206
PLAYER_X, OPPONENT_X, PADDLE_DEPTH = 188, 64, 4
MAX_SPEED = 4
PERSONS_RANGE = 47, 195  # of the left paddle, which then reaches both walls and stays in sight
# The paddle is a potentiometer: a button turns it, and the console reads its resistance.
TURN, MIN_RESISTANCE, MAX_RESISTANCE = 23_000, 27_450, 790_196


class Court(NamedTuple):
    """Each value is (envs,) int32."""

    frame: Tensor
    timer: Tensor  # frames until the serve
    opponent_score: Tensor
    player_score: Tensor
    x: Tensor
    y: Tensor  # 0 while the ball is out of play
    vx: Tensor  # positive is leftwards, away from the player
    vy: Tensor
    opponent: Tensor
    player: Tensor  # as drawn
    player_next: Tensor
    resistance: Tensor
    held: Tensor  # the action that the last frame applied
    chosen: Tensor  # the action that the agent last chose, which may not have been applied yet
    moved: Tensor  # the player's change over the agent's last step


START = (0, 59, 0, 0, 0, 60, 0, 0, 22, 109, 109, 408_823, 0, 0, 0)


def move_of(action: Tensor) -> Tensor:
    """-1 for up, 1 for down. The actions are stay, fire, up, down, up and fire, down and fire."""
    return where(action >= 2, 2 * (action & 1) - 1, 0)


def fires(action: Tensor) -> Tensor:
    return (action == 1) | (action >= 4)


def between(value: Tensor, low: int, high: int) -> Tensor:
    return (value >= low) & (value <= high)


def play_frame(court: Court, action: Tensor, opponent_move: int | None = None) -> Court:
    """With `opponent_move`, -1 for up or 1 for down, a person moves the opponent's paddle."""
    frame = court.frame + 1
    counter = frame + FIRST_COUNTER

    # The paddle closes half of the way to the potentiometer's reading, on every other frame.
    resistance = (court.resistance + TURN * move_of(action)).clamp(MIN_RESISTANCE, MAX_RESISTANCE)
    # (resistance + 31050) // 7984, in floats, since CPUs have no vector integer division.
    reading = ((resistance + 31_050.5) * (1 / 7984)).to(torch.int32)
    eased = (court.player_next + (2 * reading).clamp(38, 204)) >> 1
    player_next = where((counter & 1) == 0, eased, court.player_next)

    x, y, vx, vy = court.x, court.y, court.vx, court.vy
    waiting, serve = court.timer > 0, court.timer == 1
    won, lost = ~waiting & (x <= LEFT_GOAL), ~waiting & (x >= RIGHT_GOAL)
    flying = ~(waiting | won | lost)

    # A paddle ignores the ball's direction, so a hit can repeat on the following frames.
    top, bottom = flying & (y <= TOP_WALL), flying & (y >= BOTTOM_WALL)
    clear = flying & ~top & ~bottom
    reach = (y >> 1) - ((court.player + 1) >> 1)
    player_hit = clear & between(x, PLAYER_X, PLAYER_X + PADDLE_DEPTH) & between(reach, -1, 7)
    opponent_hit = clear & between(x, OPPONENT_X, OPPONENT_X + PADDLE_DEPTH) & between(y - court.opponent, -4, 14)
    deflection = ((y - where(player_hit, court.player, court.opponent) - 1) >> 2) - 1
    vy = where(top, vy.abs(), where(bottom, -vy.abs(), where(player_hit | opponent_hit, deflection, vy)))
    smash = where(fires(court.held), vx.abs() + 1, vx.abs()).clamp(max=MAX_SPEED)
    vx = where(player_hit, smash, where(opponent_hit, -vx.abs(), vx))
    y = where(top, y + 1, where(bottom, y - 1, y))

    # A serve keeps the last direction, at the lowest speed. (v >> 31) | 1 is the sign, with 0 as +1.
    vx, vy = where(serve, (vx >> 31) | 1, vx), where(serve, (vy >> 31) | 1, vy)
    x = where(serve, CENTRE - vx, where(flying, x - vx, x))
    y = where(serve, CENTRE + vy, where(waiting, 0, where(flying, y + vy, y)))

    # The opponent follows the ball, and rests on one frame in eight.
    opponent = where(serve, CENTRE, court.opponent)
    opponent = where((counter & 7) == 1, opponent, opponent + 2 * (y - opponent).clamp(-1, 1))
    if opponent_move is not None:
        opponent = where(court.frame == 0, CENTRE, court.opponent + 2 * opponent_move).clamp(*PERSONS_RANGE)

    return court._replace(
        frame=frame,
        timer=where(won | lost, SERVE_DELAY, (court.timer - 1).clamp(min=0)),
        opponent_score=where(lost, court.opponent_score + 1, court.opponent_score),
        player_score=where(won, court.player_score + 1, court.player_score),
        x=x,
        y=y,
        vx=vx,
        vy=vy,
        opponent=opponent,
        player=court.player_next,
        player_next=player_next,
        resistance=resistance,
        held=action,
    )
