"""Choosing actions. Per-action values are (actions, batch)."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

ILLEGAL = -1e9  # the logit or Q value of an action that a game's mask forbids


def legal_actions(observation: Tensor, actions: int) -> Tensor:
    """(actions, batch), from the stored observations of a game that has a mask."""
    return observation[:, -actions:].T > 0


def masked(outputs: Tensor, observation: Tensor, actions: int) -> Tensor:
    """Any rows after the actions', such as a critic's, stay as they are."""
    return torch.cat([torch.where(legal_actions(observation, actions), outputs[:actions], ILLEGAL), outputs[actions:]])


def is_legal(output: Any) -> Any:
    """Of a logit or a Q value, or a tensor of them, even after a shift such as a dueling head's."""
    return output > ILLEGAL / 2


def sample(probabilities: Tensor, uniform: Tensor) -> Tensor:
    """The action in whose stretch of [0, 1) `uniform` falls."""
    # A loop over the actions compiles to one kernel, where cumsum would take several.
    cumulative = torch.zeros_like(uniform)
    action = torch.zeros_like(uniform)
    for probability in probabilities[:-1].unbind():
        cumulative = cumulative + probability
        action = action + (cumulative <= uniform).float()
    return action.long()


def pick(values: Tensor, action: Tensor) -> Tensor:
    """Each column's value for its action. Unlike gather's, this gradient needs no atomic adds, which are unordered."""
    actions = torch.arange(len(values), device=values.device)
    return torch.where(actions[:, None].int() == action.int(), values, 0).sum(0)


def greedy(q: Tensor) -> Tensor:
    """The greedy policy's probabilities. Actions that tie are equally likely."""
    best = (q >= q.amax(0)).float()
    return best / best.sum(0)


def explore(q: Tensor, kind: str, live: Mapping[str, Tensor]) -> Tensor:
    """The probabilities with which a value learner acts: softmax or greedy, mixed with random legal actions."""
    if kind == "softmax":
        epsilon = live["softmax_epsilon"]
        policy = ((q - q.amax(0)) / live["temperature"].clamp(min=1e-30)).softmax(0)
    else:
        epsilon = live["epsilon"]
        policy = greedy(q)
    legal = is_legal(q).float()
    return (1 - epsilon) * policy + epsilon * legal / legal.sum(0).clamp(min=1)


def entropy_of(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(0)


def kl_divergence(old_probabilities: Tensor, log_probabilities: Tensor) -> Tensor:
    """Of the new policy from the old."""
    divergence = (old_probabilities.xlogy(old_probabilities) - old_probabilities * log_probabilities).sum(0)
    return divergence.clamp(min=0)
