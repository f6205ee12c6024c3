"""Learning from each rollout's lambda-returns, in minibatches."""

from typing import TypeVar

import torch
from torch import Tensor

from smartpong.agents.neural import Batch, NeuralAgent
from smartpong.agents.returns import lambda_returns, shares
from smartpong.config.agents.neural import MinibatchConfig
from smartpong.core.agent import Metrics, Rollout, Setup

C = TypeVar("C", bound=MinibatchConfig)

TICKETS = 1024  # of a step with the mean surprise
LEAST_TICKETS = 50  # so that every step can be drawn


def draw(tickets: Tensor, count: int, chance: Tensor) -> Tensor:
    """`count` indexes in order, each as often as its share of the whole `tickets` says, rounded up or down by `chance`.

    Whole numbers add up the same in any order, as a GPU needs to repeat a run.
    """
    upto = tickets.cumsum(0).double()
    edges = (upto / upto[-1] * count + chance).long()
    return torch.repeat_interleave(edges.diff(prepend=edges.new_zeros(1)), output_size=count)


class MinibatchAgent(NeuralAgent[C]):
    """A batch has `observation`, `action`, `returns`, each sample's `share` of the loss, and from when the action was
    chosen, the `value` and that action's `output`.
    """

    def __init__(self, config: C, setup: Setup) -> None:
        super().__init__(config, setup)
        size = setup.game.envs * config.rollout
        self.kept = config.minibatches * config.update_batch(setup.game)
        self.filters = self.kept < size
        self.offsets = setup.noise.uniform(config.epochs * self.filters)
        shuffles = config.epochs * (config.minibatches > 1 and not self.filters)
        self.orders = [setup.noise.permutation(size) for _ in range(shuffles)]
        self.final_chance = setup.noise.uniform(setup.game.envs)
        self.descend = setup.compile(self._descend)

    def surprise(self, samples: Batch) -> Tensor:
        """How far each return was from what the learner expected."""
        return samples["returns"] - samples["output"]

    def update(self, rollout: Rollout) -> Metrics:
        """The metrics are the last gradient step's."""
        samples, config = self._samples(rollout), self.config
        minibatches: list[Tensor | None] = [rows for order in self.orders for rows in order.chunk(config.minibatches)]
        if self.filters:
            # Importance sampling: a step that is drawn twice as often weighs half as much.
            surprise = self.surprise(samples).abs() * samples["weight"]
            tickets = (surprise * (TICKETS / surprise.mean())).nan_to_num(0, 0).long() + LEAST_TICKETS
            samples["weight"] = samples["weight"] / tickets
            draws = (draw(tickets, self.kept, offset).view(-1, config.minibatches) for offset in self.offsets)
            minibatches = [rows for order in draws for rows in order.T.contiguous()]
        return [self.descend(samples, rows) for rows in minibatches or [None] * config.epochs][-1]

    def _samples(self, rollout: Rollout) -> Batch:
        next_value = torch.cat([rollout.value[1:], self.act(rollout.final, self.final_chance).value[None]])
        gamma, lam = self.live["gamma"], self.live["lam"]
        fields = {
            "observation": rollout.observation,
            "action": rollout.action,
            "returns": lambda_returns(rollout.reward, next_value, rollout.stop, rollout.ended, gamma, lam),
            "weight": rollout.valid,
            "value": rollout.value,
            "output": rollout.outputs.gather(1, rollout.action[:, None])[:, 0],
        }
        return {name: tensor.flatten(0, 1) for name, tensor in fields.items()}

    def _descend(self, samples: Batch, rows: Tensor | None) -> Metrics:
        batch = samples if rows is None else {name: tensor[rows] for name, tensor in samples.items()}
        gradient, metrics = self.gradient(batch | {"share": shares(batch["weight"])})
        return metrics | {"grad_norm": self.optimizer.step(gradient)}
