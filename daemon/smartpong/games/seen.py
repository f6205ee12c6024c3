"""A network's input as a picture for people."""

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig

PLANE_COLOURS = ((175, 175, 175), (255, 95, 95), (95, 255, 95), (0, 135, 255))
OLDEST = 0.35  # the brightness of a stack's first frame


def as_rgb(features: Tensor, game: GameConfig) -> np.ndarray:
    """From (batch, channels, height, width) to (batch, height, width, 3) bytes.

    Older frames of a stack are dimmer, what has gone from a difference is red, and other planes have a colour each.
    """
    planes = features.float()[..., None]
    channels = planes.shape[1]
    if game.stack and channels > 1:
        rgb = (planes * torch.linspace(OLDEST, 1, channels).view(-1, 1, 1, 1)).amax(1).sqrt().expand(
            -1, -1, -1, 3
        ) * 255
    elif channels == 1:
        rgb = planes[:, 0].abs().sqrt() * torch.where(planes[:, 0] < 0, torch.tensor(PLANE_COLOURS[1]), 255)
    elif channels == 3 and not game.on_device:
        rgb = planes[..., 0].movedim(1, -1) * 255
    else:
        colours = torch.tensor([PLANE_COLOURS[plane % len(PLANE_COLOURS)] for plane in range(channels)])
        rgb = (planes * colours.view(-1, 1, 1, 3)).amax(1)
    return rgb.clamp(0, 255).to(torch.uint8).contiguous().numpy()
