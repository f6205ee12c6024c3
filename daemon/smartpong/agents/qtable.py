"""Tabular Q-learning (Watkins, 1989) over a discretised state."""

import torch
from torch import Tensor

from smartpong.agents.parts.actions import explore, masked, sample
from smartpong.agents.parts.weighted import normalise_weights, weighted_mean
from smartpong.config.agents.value import QTableConfig
from smartpong.core.agent import Agent, Decision, Metrics, Rollout, Setup

FIXED_POINT = 2.0**24


class QTable(Agent):
    config: QTableConfig

    def __init__(self, config: QTableConfig, setup: Setup) -> None:
        self.config = config
        self.live = setup.live
        self.axes = [axis for axis in config.grid(setup.game) if axis.bins > 1]
        self.actions = len(setup.game.action_names)
        self.has_mask = setup.game.masked
        self.table = setup.observation.new_zeros(config.entries(setup.game), dtype=torch.float32)  # (cells * actions,)
        self._scratch = torch.zeros_like(self.table, dtype=torch.int32)
        self.act = setup.compile(self.act, batch_axis=0, per_env=True)  # type: ignore[method-assign]
        self.td_errors = setup.compile(self._td_errors)

    def cell(self, observation: Tensor) -> Tensor:
        values = observation.flatten(1)
        cell = torch.zeros_like(values[:, 0], dtype=torch.int32)
        for column, low, high, bins, width in self.axes:
            value = values[:, column] if width == 1 else values[:, column : column + width].argmax(1)
            cell = cell * bins + ((value - low) * (bins / (high - low))).clamp(0, bins - 1).int()
        return cell.long()

    def q(self, observation: Tensor) -> Tensor:
        """(actions, batch)"""
        q = self.table.view(-1, self.actions)[self.cell(observation)].T.contiguous()
        return masked(q, observation, self.actions) if self.has_mask else q

    def act(self, observation: Tensor, uniform: Tensor) -> Decision:
        q = self.q(observation)
        action = sample(explore(q, self.config.exploration, self.live), uniform)
        return Decision(action=action, outputs=q, value=q.amax(0))

    def update(self, rollout: Rollout) -> Metrics:
        entry, q, td_error, metrics = self.td_errors(rollout)
        mean_error = self._mean_by_entry(entry, td_error, rollout.valid.flatten())
        self.table.index_put_((entry,), q + self.live["lr"] * mean_error)
        return metrics

    def _td_errors(self, rollout: Rollout) -> tuple[Tensor, Tensor, Tensor, Metrics]:
        """Each step's table entry, its Q value, and its TD error: r + gamma * max Q(s') - Q(s, a)."""
        next_value = torch.cat([rollout.value[1:], self.q(rollout.last_observation).amax(0)[None]])
        target = (rollout.reward + self.live["gamma"] * (1 - rollout.terminal) * next_value).flatten()
        entry = self.cell(rollout.observation.flatten(0, 1)) * self.actions + rollout.action.flatten()
        q = self.table[entry]
        valid = rollout.valid.flatten()
        td_error = (target - q) * valid
        weight = normalise_weights(valid)
        metrics = {"value_loss": weighted_mean(td_error.square(), weight), "mean_q": weighted_mean(q, weight)}
        return entry, q, td_error, metrics

    def _mean_by_entry(self, entry: Tensor, td_error: Tensor, valid: Tensor) -> Tensor:
        """For each step, the mean error of all the steps that hit its entry.

        Each step writes its number at its entry, and the one whose write stays collects the sum. Integers add up the
        same in any order, so the result does not depend on how a GPU schedules them.
        """
        self._scratch.index_put_((entry,), torch.arange(len(entry), dtype=torch.int32, device=entry.device))
        collector = self._scratch.index_select(0, entry).long()
        total = torch.zeros_like(entry).scatter_add_(0, collector, (td_error * FIXED_POINT).long())
        count = torch.zeros_like(entry).scatter_add_(0, collector, valid.long())
        return (total / count.clamp(min=1) / FIXED_POINT).index_select(0, collector)

    def state(self) -> dict[str, Tensor]:
        return {"table": self.table}
