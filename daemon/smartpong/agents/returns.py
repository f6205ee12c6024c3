"""Returns, and statistics over the steps that count."""

import torch
from torch import Tensor


def lambda_returns(
    reward: Tensor, next_value: Tensor, stop: Tensor, ended: Tensor, gamma: Tensor, lam: Tensor | float
) -> Tensor:
    """G = r + gamma * ((1 - lam) * V' + lam * G'), over (steps, envs).

    G is r where the return stops, and r + gamma * V' where the episode was cut or the rollout ends.
    """
    discount = gamma * (1 - stop)
    carry = discount * lam * (1 - ended)
    returns = reward + (discount - carry) * next_value
    following = next_value[-1]
    for row, weight in zip(returns.unbind()[::-1], carry.unbind()[::-1], strict=True):
        following = row.addcmul_(weight, following)
    return returns


def shares(weights: Tensor) -> Tensor:
    """How much each step counts in a mean. They add up to 1, or to 0 if no step is valid."""
    return weights / weights.sum().clamp(min=1e-20)


def mean_of(values: Tensor, share: Tensor) -> Tensor:
    return (values * share).sum()


def variance_of(values: Tensor, share: Tensor) -> Tensor:
    return mean_of((values - mean_of(values, share)).square(), share)


def standardise(values: Tensor, share: Tensor) -> Tensor:
    return (values - mean_of(values, share)) / (variance_of(values, share).sqrt() + 1e-8)


def explained_variance(estimate: Tensor, target: Tensor, share: Tensor) -> Tensor:
    """1 for a perfect estimate, and 0 for one no better than a constant."""
    spread = variance_of(target, share)
    return torch.where(spread > 1e-12, 1 - variance_of(target - estimate, share) / spread, 0)
