"""How a rollout's steps are split into minibatches: all of them shuffled, or with `keep`, some drawn by priority."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from smartpong.agents.parts.weighted import normalise_weights
from smartpong.config.agents.neural import MinibatchConfig
from smartpong.core.agent import Setup

# Priorities are whole numbers, which add up the same in any order, as a GPU needs to repeat a run.
MEAN_PRIORITY = 1024  # of a step with the mean error
MIN_PRIORITY = 50  # added to all, so that every step can be drawn


class Minibatch(NamedTuple):
    rows: Tensor | None  # indexes into the flattened rollout. None is every step, in order
    weight: Tensor  # (steps * envs,): how much each step of the rollout counts in a loss, before normalising


def flatten[B: tuple[Tensor, ...]](batch: B) -> B:
    """From (steps, envs, ...) to (steps * envs, ...)."""
    kind: Any = type(batch)
    return kind(*[tensor.flatten(0, 1) for tensor in batch])


def take[B: tuple[Tensor, ...]](batch: B, minibatch: Minibatch) -> tuple[B, Tensor]:
    """The minibatch's rows of a flattened batch, and their weights, which add up to 1."""
    rows, weight = minibatch
    if rows is not None:
        kind: Any = type(batch)
        batch = kind(*[tensor[rows] for tensor in batch])
        weight = weight[rows]
    return batch, normalise_weights(weight)


def systematic_sample(priority: Tensor, count: int, uniform: Tensor) -> Tensor:
    """`count` indexes in order, each as often as its part of the total priority says, rounded by one `uniform`."""
    cumulative = priority.cumsum(0).double()
    edges = (cumulative / cumulative[-1] * count + uniform).long()
    return torch.repeat_interleave(edges.diff(prepend=edges.new_zeros(1)), output_size=count)


class Sampler(ABC):
    @abstractmethod
    def epochs(self, valid: Tensor, error: Tensor) -> list[list[Minibatch]]:
        """Each epoch's minibatches. `valid` and `error`, the advantage or TD error, are (steps, envs)."""


class UniformSampler(Sampler):
    """Each epoch shuffles all the steps."""

    def __init__(self, config: MinibatchConfig, setup: Setup) -> None:
        self.config = config
        self.orders = []
        if config.minibatches > 1:
            self.orders = [setup.noise.permutation(setup.game.envs * config.rollout) for _ in range(config.epochs)]

    def epochs(self, valid: Tensor, error: Tensor) -> list[list[Minibatch]]:
        weight = valid.flatten()
        if self.config.minibatches == 1:
            return [[Minibatch(None, weight)] for _ in range(self.config.epochs)]
        epochs = []
        for order in self.orders:
            epochs.append([Minibatch(rows, weight) for rows in order.chunk(self.config.minibatches)])
        return epochs


class PrioritisedSampler(Sampler):
    """Each epoch draws `keep` of the steps, in proportion to the size of their errors.

    This is importance sampling: a step that is drawn twice as often weighs half as much.
    """

    def __init__(self, config: MinibatchConfig, setup: Setup) -> None:
        self.minibatches = config.minibatches
        self.count = config.minibatches * config.update_batch(setup.game)
        self.uniforms = setup.noise.uniform(config.epochs)

    def epochs(self, valid: Tensor, error: Tensor) -> list[list[Minibatch]]:
        size = error.flatten().abs() * valid.flatten()
        priority = (size * (MEAN_PRIORITY / size.mean())).nan_to_num(0, 0).long() + MIN_PRIORITY
        weight = valid.flatten() / priority
        epochs = []
        for uniform in self.uniforms:
            drawn = systematic_sample(priority, self.count, uniform)
            # Dealt out in turn, so that each minibatch covers the whole rollout.
            dealt = drawn.view(-1, self.minibatches).T.contiguous()
            epochs.append([Minibatch(rows, weight) for rows in dealt])
        return epochs


def make_sampler(config: MinibatchConfig, setup: Setup) -> Sampler:
    if config.minibatches * config.update_batch(setup.game) < setup.game.envs * config.rollout:
        return PrioritisedSampler(config, setup)
    return UniformSampler(config, setup)
