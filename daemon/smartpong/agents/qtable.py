"""Tabular Q-learning (Watkins, 1989) over a discretised state."""

import torch
from torch import Tensor

from smartpong.agents.choice import explore, sample
from smartpong.agents.returns import mean_of, shares
from smartpong.config.agents.value import QTableConfig
from smartpong.core.agent import Agent, Decision, Metrics, Rollout, Setup

FIXED_POINT = 2.0**24


class QTable(Agent):
    def __init__(self, config: QTableConfig, setup: Setup) -> None:
        self.config, self.live = config, setup.live
        self.axes = [axis for axis in config.grid(setup.game) if axis.bins > 1]
        self.actions = len(setup.game.action_names)
        self.table = setup.observation.new_zeros(config.entries(setup.game), dtype=torch.float32)  # (cells * actions,)
        self.leaders = torch.zeros_like(self.table, dtype=torch.int32)  # scratch space for `_pool`
        self.act = setup.compile(self.act)  # type: ignore[method-assign]
        self.errors = setup.compile(self._errors)

    def cell(self, observation: Tensor) -> Tensor:
        cell = torch.zeros_like(observation[:, 0], dtype=torch.int32)
        for column, low, high, bins in self.axes:
            cell = cell * bins + ((observation[:, column] - low) * (bins / (high - low))).clamp(0, bins - 1).int()
        return cell.long()

    def q(self, observation: Tensor) -> Tensor:
        """(actions, batch)"""
        return self.table.view(-1, self.actions)[self.cell(observation)].T.contiguous()

    def act(self, observation: Tensor, chance: Tensor) -> Decision:
        q = self.q(observation)
        return Decision(sample(explore(q, self.config.exploration, self.live), chance), q, q.amax(0))

    def update(self, rollout: Rollout) -> Metrics:
        entry, old, error, metrics = self.errors(rollout)
        self.table.index_put_((entry,), old + self.live["lr"] * self._pool(entry, error, rollout.valid.flatten()))
        return metrics

    def _errors(self, rollout: Rollout) -> tuple[Tensor, Tensor, Tensor, Metrics]:
        """Each step's table entry, its value, and its TD error: r + gamma * max Q(s') - Q(s, a)."""
        next_value = torch.cat([rollout.value[1:], self.q(rollout.final).amax(0)[None]])
        target = (rollout.reward + self.live["gamma"] * (1 - rollout.stop) * next_value).flatten()
        entry = self.cell(rollout.observation.flatten(0, 1)) * self.actions + rollout.action.flatten()
        old, valid = self.table[entry], rollout.valid.flatten()
        error, share = (target - old) * valid, shares(valid)
        return entry, old, error, {"value_loss": mean_of(error.square(), share), "mean_q": mean_of(old, share)}

    def _pool(self, entry: Tensor, error: Tensor, valid: Tensor) -> Tensor:
        """For each step, the mean error of all the steps that hit its entry.

        Whichever of them wins the write to `leaders` collects the sum. Integers add up the same in any order, so the
        result does not depend on how a GPU schedules them.
        """
        self.leaders.index_put_((entry,), torch.arange(len(entry), dtype=torch.int32, device=entry.device))
        leader = self.leaders.index_select(0, entry).long()
        total = torch.zeros_like(entry).scatter_add_(0, leader, (error * FIXED_POINT).long())
        count = torch.zeros_like(entry).scatter_add_(0, leader, valid.long())
        return (total / count.clamp(min=1) / FIXED_POINT).index_select(0, leader)

    def state(self) -> dict[str, Tensor]:
        return {"table": self.table}
