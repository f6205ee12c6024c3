"""From a Gymnasium game's rows of numbers to stored observations, and from those to a network's input."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from smartpong.config.games.external import GymnasiumConfig


class RowEncoder:
    """Training, `load_policy` and exports all go through it. Rows are as `row_env.read_row` gives them."""

    def __init__(self, config: GymnasiumConfig) -> None:
        self.config = config
        self.facts = config.facts
        self.values = sum(part.size for part in self.facts.parts)
        self.has_indexes = any(part.counts for part in self.facts.parts)
        if self.has_indexes and self.facts.kind == "numbers":
            sources = []  # for each stored column: the value that it comes from, and the index that makes it 1
            indexes = []
            first = 0
            for part in self.facts.parts:
                for place, (start, count) in enumerate(zip(part.starts, part.counts, strict=True)):
                    sources.append(np.full(count, first + place))
                    indexes.append(np.arange(start, start + count, dtype=float))
                if not part.counts:
                    sources.append(np.arange(first, first + part.size))
                    indexes.append(np.full(part.size, np.nan))
                first += part.size
            self.sources = torch.from_numpy(np.concatenate(sources))
            self.indexes = torch.from_numpy(np.concatenate(indexes))
            self.is_number = self.indexes.isnan()

    def _encode_values(self, values: Tensor) -> Tensor:
        if self.facts.kind == "index":
            return values - self.facts.parts[0].starts[0]
        if self.facts.kind == "image":
            image = values.reshape(-1, *self.facts.parts[0].shape)
            return image.permute(0, *(axis + 1 for axis in self.facts.image_axes)).reshape(-1, *self.facts.shape)
        if self.has_indexes:
            spread = values[:, self.sources]
            return torch.where(self.is_number, spread, (spread == self.indexes).to(spread.dtype))
        return values

    def __call__(self, rows: Tensor) -> Tensor:
        if self.config.masked:
            stored = torch.cat([self._encode_values(rows[:, : self.values]).flatten(1), rows[:, self.values :]], 1)
        else:
            stored = self._encode_values(rows)
        return stored.contiguous() if self.facts.is_bytes else stored.float().contiguous()


def network_input(config: GymnasiumConfig, observation: Tensor) -> Tensor:
    if config.is_atari:
        return observation / 255
    if config.masked:
        observation = observation[:, : -len(config.action_names)]
    if config.facts.kind == "index":
        return (observation == torch.arange(config.shape[0], device=observation.device)).float()
    if config.facts.kind == "image":
        return observation.reshape(-1, *config.shape) / config.facts.brightest
    return observation


def shrink(images: Tensor, height: int, width: int) -> Tensor:
    """(batch, channels, rows, columns) bytes, averaged down."""
    return functional.interpolate(images, (height, width), mode="bilinear", antialias=True)
