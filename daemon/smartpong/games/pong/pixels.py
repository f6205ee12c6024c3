"""Pong's picture: the fraction of each block of the court that is not background.

The replica draws it from four positions, and the real screen is cropped and scaled to it, so both give the same.
"""

import math

import torch
from torch import Tensor

from smartpong.config.games.pong import AnyPongConfig
from smartpong.games.pong.observation import (
    BALL_HEIGHT,
    BALL_WIDTH,
    COURT_BOTTOM,
    COURT_TOP,
    PADDLE_HEIGHT,
    PADDLE_WIDTH,
    WIDTH,
    Rectangle,
    sprites,
)
from smartpong.games.pong.rules import Court
from smartpong.tensors.sparse import SparseRows

OPPONENT, PLAYER, BALL = range(3)


def positions(court: Court) -> Tensor:
    """(envs, 4): all that a frame needs. Zeros put every sprite above the court, which is an empty frame."""
    return torch.stack([court.x, court.y, court.opponent, court.player], 1).float()


def _overlap(first: Rectangle[Tensor], second: Rectangle[Tensor]) -> Rectangle[Tensor]:
    left, top = torch.maximum(first.left, second.left), torch.maximum(first.top, second.top)
    return Rectangle(left, top, torch.minimum(first.right, second.right), torch.minimum(first.bottom, second.bottom))


def _covered(start: Tensor, end: Tensor, edges: Tensor, block: int) -> Tensor:
    """The fraction of each block, from its edge on, that lies between `start` and `end`."""
    return (torch.minimum(end, edges + block) - torch.maximum(start, edges)).clamp(min=0) / block


def draw(frames: Tensor, size: int) -> Tensor:
    """From (..., 4) positions to (..., size, size) fractions."""
    block = WIDTH // size
    edges = torch.arange(size, device=frames.device) * float(block)
    # A box is an outer product of the rows and the columns that it covers, so the picture is one small matrix product.
    opponent, player, ball = sprites(*frames.unbind(-1))
    boxes = (opponent, player, ball, _overlap(ball, opponent), _overlap(ball, player))
    left, top, right, bottom = (torch.stack(side, -1)[..., None] for side in zip(*boxes, strict=True))
    signs = torch.where(torch.arange(len(boxes), device=frames.device) < 3, 1.0, -1.0)[:, None]
    rows = _covered(top - COURT_TOP, bottom - COURT_TOP, edges, block)  # (..., boxes, size)
    return (signs * rows).mT @ _covered(left, right, edges, block)


def _area(box: Rectangle[Tensor]) -> Tensor:
    return (box.right - box.left).clamp(min=0) * (box.bottom - box.top).clamp(min=0)


def _choose(condition: Tensor, first: Rectangle[Tensor], second: Rectangle[Tensor]) -> Rectangle[Tensor]:
    return Rectangle(*[torch.where(condition, one, other) for one, other in zip(first, second, strict=True)])


class LitBlocks:
    """`arrange(draw(frames))` as the few blocks that the sprites can touch: 14 of a frame's 1,600 at size 40."""

    def __init__(self, config: AnyPongConfig, device: torch.device) -> None:
        self.config = config
        block = WIDTH // config.size
        paddle = math.ceil(PADDLE_HEIGHT / block) + 1, math.ceil(PADDLE_WIDTH / block)  # its sides are on edges
        ball = math.ceil(BALL_HEIGHT / block) + 1, math.ceil(BALL_WIDTH / block) + 1
        entries = []
        for sprite, (rows, columns) in ((OPPONENT, paddle), (PLAYER, paddle), (BALL, ball)):
            entries += [(sprite, row, column) for row in range(rows) for column in range(columns)]
        # For each entry of a frame: its sprite, and how far its block is from that sprite's first.
        self.sprite, self.row, self.column = [
            torch.tensor(part, dtype=torch.float32, device=device) for part in zip(*entries, strict=True)
        ]

    def __call__(self, frames: Tensor) -> SparseRows:
        """From (batch, stack, 4) positions."""
        size = self.config.size
        block = WIDTH // size
        opponent, player, ball = sprites(*frames[..., None].unbind(2))
        box = _choose(self.sprite == BALL, ball, _choose(self.sprite == PLAYER, player, opponent))
        row = ((box.top - COURT_TOP) / block).floor() + self.row  # (batch, stack, entries)
        column = (box.left / block).floor() + self.column
        left = column * block
        top = row * block + COURT_TOP
        lit = _overlap(box, Rectangle(left, top, left + block, top + block))

        # A pixel of both the ball and a paddle counts once.
        nearer_paddle = _choose(ball.left < WIDTH / 2, opponent, player)
        pixels = _area(lit) - torch.where(self.sprite == BALL, _area(_overlap(lit, nearer_paddle)), 0)
        in_picture = (torch.minimum(row, column) >= 0) & (torch.maximum(row, column) < size)
        value = torch.where(in_picture, pixels / block**2, 0)
        index = torch.where(in_picture, row * size + column, 0)

        frame = torch.arange(self.config.stack, device=frames.device)[:, None]
        if self.config.difference:
            value = value * (2 * frame - 1)
        else:
            index = index + frame * size**2
        return SparseRows(index.int().flatten(1), value.flatten(1))


def count_foreground(screens: Tensor, size: int) -> Tensor:
    """From (envs, 210, 160) grey screens to (envs, size, size) bytes: the lit pixels of each block."""
    # The gap between the scores and the wall is always background, whose colour differs in a game's first frames.
    lit = (screens[:, COURT_TOP:COURT_BOTTOM] != screens[:, 22:23, 80:81]).to(torch.uint8)
    block = WIDTH // size
    rows = sum((lit[:, row::block] for row in range(1, block)), lit[:, ::block])
    return sum((rows[:, :, column::block] for column in range(1, block)), rows[:, :, ::block])


def fractions(counts: Tensor, size: int) -> Tensor:
    return counts / (WIDTH // size) ** 2


def arrange(frames: Tensor, config: AnyPongConfig) -> Tensor:
    """A (batch, stack, size, size) stack as the network sees it."""
    return frames[:, 1:] - frames[:, :1] if config.difference else frames
