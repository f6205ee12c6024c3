"""Choosing actions. Per-action values are (actions, batch)."""

from collections.abc import Mapping

import torch
from torch import Tensor


def _actions(values: Tensor) -> Tensor:
    return torch.arange(len(values), device=values.device)


def sample(probabilities: Tensor, chance: Tensor) -> Tensor:
    """The action in whose stretch of [0, 1) `chance` falls."""
    # A loop over the actions compiles to one kernel, where cumsum would take several.
    cumulative = action = torch.zeros_like(chance)
    for probability in probabilities[:-1].unbind():
        cumulative = cumulative + probability
        action = action + (cumulative <= chance).float()
    return action.long()


def pick(values: Tensor, action: Tensor) -> Tensor:
    """Each column's value for its action. Unlike gather's, this gradient needs no atomic adds, which are unordered."""
    return torch.where(_actions(values)[:, None].int() == action.int(), values, 0).sum(0)


def greedy(q: Tensor) -> Tensor:
    """Probabilities that share all weight among the best actions."""
    best = (q >= q.amax(0)).float()
    return best / best.sum(0)


def explore(q: Tensor, kind: str, live: Mapping[str, Tensor]) -> Tensor:
    """The probabilities with which a value learner acts."""
    if kind == "softmax":
        epsilon, favoured = live["softmax_epsilon"], ((q - q.amax(0)) / live["temperature"].clamp(min=1e-30)).softmax(0)
    else:
        epsilon, favoured = live["epsilon"], greedy(q)
    return (1 - epsilon) * favoured + epsilon / len(q)


def entropy_of(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(0)
