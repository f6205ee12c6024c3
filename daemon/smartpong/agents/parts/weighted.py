"""Statistics of a batch whose samples count unequally. A step that only reset its env has the weight 0."""

import torch
from torch import Tensor


def normalise_weights(weight: Tensor) -> Tensor:
    """They then add up to 1, or to 0 if no step is valid. The other functions take such weights."""
    return weight / weight.sum().clamp(min=1e-20)


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum()


def weighted_variance(values: Tensor, weight: Tensor) -> Tensor:
    return weighted_mean((values - weighted_mean(values, weight)).square(), weight)


def standardise(values: Tensor, weight: Tensor) -> Tensor:
    return (values - weighted_mean(values, weight)) / (weighted_variance(values, weight).sqrt() + 1e-8)


def explained_variance(estimate: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """1 for a perfect estimate, and 0 for one no better than a constant."""
    variance = weighted_variance(target, weight)
    return torch.where(variance > 1e-12, 1 - weighted_variance(target - estimate, weight) / variance, 0)
