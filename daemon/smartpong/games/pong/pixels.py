"""Pong's picture: the fraction of each block of the court that is not background.

The replica draws it from four positions, and the real screen is cropped and scaled to it, so both give the same.
"""

import torch
from torch import Tensor

from smartpong.config.games.pong import AnyPongConfig
from smartpong.games.pong.observation import COURT_BOTTOM, COURT_TOP, WIDTH, Rectangle, sprites
from smartpong.games.pong.rules import Court


def positions(court: Court) -> Tensor:
    """(envs, 4): all that a frame needs. Zeros put every sprite above the court, which is an empty frame."""
    return torch.stack([court.x, court.y, court.opponent, court.player], 1).float()


def _overlap(first: Rectangle[Tensor], second: Rectangle[Tensor]) -> Rectangle[Tensor]:
    left, top = torch.maximum(first.left, second.left), torch.maximum(first.top, second.top)
    return Rectangle(left, top, torch.minimum(first.right, second.right), torch.minimum(first.bottom, second.bottom))


def draw(frames: Tensor, size: int) -> Tensor:
    """From (..., 4) positions to (..., size, size) fractions."""
    block = WIDTH // size
    edges = torch.arange(size, device=frames.device) * float(block)

    def covered(start: Tensor, end: Tensor) -> Tensor:
        return (torch.minimum(end[..., None], edges + block) - torch.maximum(start[..., None], edges)).clamp(
            min=0
        ) / block

    # A box is an outer product of the rows and the columns that it covers, so the picture is one small matrix product.
    opponent, player, ball = sprites(*frames.unbind(-1))
    boxes = (opponent, player, ball, _overlap(ball, opponent), _overlap(ball, player))
    left, top, right, bottom = (torch.stack(side, -1) for side in zip(*boxes, strict=True))  # each (..., boxes)
    signs = torch.where(torch.arange(len(boxes), device=frames.device) < 3, 1.0, -1.0)[:, None]
    return (signs * covered(top - COURT_TOP, bottom - COURT_TOP)).mT @ covered(left, right)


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
