"""Returns and advantages of a rollout. Tensors are (steps, envs)."""

from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.core.agent import Rollout


def discounted_returns(
    reward: Tensor, next_value: Tensor, terminal: Tensor, done: Tensor, gamma: Tensor, lam: Tensor | float
) -> Tensor:
    """G = r + gamma * ((1 - lam) * V' + lam * G'), from the last step back to the first.

    G is r at a terminal step, and r + gamma * V' where the episode was truncated or the rollout ends.
    """
    discount = gamma * (1 - terminal)
    next_return_weight = discount * lam * (1 - done)
    returns = reward + (discount - next_return_weight) * next_value
    next_return = next_value[-1]
    for row, weight in zip(returns.unbind()[::-1], next_return_weight.unbind()[::-1], strict=True):
        row.addcmul_(weight, next_return)
        next_return = row
    return returns


def lambda_returns(rollout: Rollout, last_value: Tensor, gamma: Tensor, lam: Tensor) -> Tensor:
    """The TD(lambda) targets, bootstrapped from the rollout's values and from that of its last observation."""
    next_value = torch.cat([rollout.value[1:], last_value[None]])
    return discounted_returns(rollout.reward, next_value, rollout.terminal, rollout.done, gamma, lam)


class Advantages(NamedTuple):
    advantages: Tensor
    returns: Tensor  # the critic's targets


def gae(rollout: Rollout, last_value: Tensor, gamma: Tensor, lam: Tensor) -> Advantages:
    """Generalised advantage estimation (Schulman et al., 2016): the sum of (gamma * lam)^k times the k-th TD error.

    That sum equals the lambda-return less the value.
    """
    returns = lambda_returns(rollout, last_value, gamma, lam)
    return Advantages(advantages=returns - rollout.value, returns=returns)
