"""A built-in game's picture as other libraries want one: bytes, and large enough for the usual CNN."""

import math

import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.games.pong import AnyPongConfig
from smartpong.games.pong.observation import WIDTH

SMALLEST_SIDE = 36  # that the convolutions of Mnih et al. (2015) take


def _zoom(game: GameConfig) -> int:
    return math.ceil(SMALLEST_SIDE / min(game.shape[1:]))


def _zero_and_scale(game: GameConfig) -> tuple[int, int]:
    is_signed = isinstance(game, AnyPongConfig) and game.difference
    return (128, 127) if is_signed else (0, 255)


def shape_of(game: GameConfig) -> tuple[int, ...]:
    return game.shape[0], *(side * _zoom(game) for side in game.shape[1:])


def to_bytes(features: Tensor, game: GameConfig) -> Tensor:
    zero, scale = _zero_and_scale(game)
    picture = (features * scale + zero).round().to(torch.uint8)
    return picture.repeat_interleave(_zoom(game), -1).repeat_interleave(_zoom(game), -2)


def from_bytes(picture: Tensor, game: GameConfig) -> Tensor:
    """Exact for Pong, whose values are whole numbers of pixels."""
    zero, scale = _zero_and_scale(game)
    features = (picture[..., :: _zoom(game), :: _zoom(game)].float() - zero) / scale
    if isinstance(game, AnyPongConfig):
        pixels = (WIDTH // game.size) ** 2
        return (features * pixels).round() / pixels
    return features
