"""Live parameters as 0-d tensors. An edit is a `fill_`, so nothing is compiled or captured again."""

import torch
from torch import Tensor

from smartpong.config.base import Model
from smartpong.config.params import parameters
from smartpong.config.schedules import value_at


def live_tensors(config: Model, device: torch.device) -> dict[str, Tensor]:
    """Of a game's or a learner's config, at the start of their schedules."""
    tensors = {}
    for parameter in parameters(type(config)):
        if parameter.live:
            value = value_at(getattr(config, parameter.key), elapsed=0, span=1)
            tensors[parameter.key] = torch.tensor(float(value), device=device)
    return tensors
