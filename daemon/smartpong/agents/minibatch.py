"""Learning from each rollout's lambda-returns, in minibatches."""

from typing import TypeVar

import torch
from torch import Tensor

from smartpong.agents.neural import Batch, Metrics, NeuralAgent
from smartpong.agents.returns import lambda_returns, shares
from smartpong.config.agents.neural import MinibatchConfig
from smartpong.core.agent import Rollout, Setup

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
        size, filtered = setup.game.envs * config.rollout, config.keep < 1
        self.kept = config.minibatches * max(1, round(size * config.keep / config.minibatches))
        self.offsets = setup.noise.uniform(config.epochs * filtered)
        shuffles = config.epochs * (config.minibatches > 1 and not filtered)
        self.orders = [setup.noise.permutation(size) for _ in range(shuffles)]
        self.final_chance = setup.noise.uniform(setup.game.envs)
        self.descend = setup.compile(self._descend)

    def surprise(self, samples: Batch) -> Tensor:
        """How far each return was from what the learner expected."""
        return samples["returns"] - samples["output"]

    def update(self, rollout: Rollout) -> Metrics:
        """The metrics are the last gradient step's."""
        next_value = torch.cat([rollout.value[1:], self.act(rollout.final, self.final_chance).value[None]])
        fields = {name: getattr(rollout, name) for name in ("observation", "action", "value", "valid")}
        fields["output"] = rollout.outputs.gather(1, rollout.action[:, None])[:, 0]
        fields["returns"] = lambda_returns(
            rollout.reward, next_value, rollout.stop, rollout.ended, self.live["gamma"], self.live["lam"]
        )
        samples, config = {name: tensor.flatten(0, 1) for name, tensor in fields.items()}, self.config
        minibatches: list[Tensor | None] = [rows for order in self.orders for rows in order.chunk(config.minibatches)]
        if config.keep < 1:
            # Importance sampling: a step that is drawn twice as often counts half as much, so the gradient is unbiased.
            surprise = self.surprise(samples).abs() * samples["valid"]
            tickets = (surprise * (TICKETS / surprise.mean())).nan_to_num(0, 0).long() + LEAST_TICKETS
            samples["valid"] = samples["valid"] / tickets
            draws = (draw(tickets, self.kept, offset).view(-1, config.minibatches) for offset in self.offsets)
            minibatches = [rows for order in draws for rows in order.T.contiguous()]
        return [self.descend(samples, rows) for rows in minibatches or [None] * config.epochs][-1]

    def _descend(self, samples: Batch, rows: Tensor | None) -> Metrics:
        batch = samples if rows is None else {name: tensor[rows] for name, tensor in samples.items()}
        gradient, metrics = self.gradient(batch | {"share": shares(batch["valid"])})
        return metrics | {"grad_norm": self.optimizer.step(gradient)}
