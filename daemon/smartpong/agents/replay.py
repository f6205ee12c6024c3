"""A replay memory on the device. Each observation is stored once, and n-step returns are summed when sampled."""

import torch
from torch import Tensor

from smartpong.core.agent import Rollout


class ReplayMemory:
    """A ring of `rows` steps of all envs."""

    def __init__(self, rows: int, example: Tensor, n_step: int) -> None:
        self.rows, self.envs, self.n_step = rows, len(example), n_step
        self.observations = example.new_zeros(rows, *example.shape)
        # (rows, envs, 5): action, reward, stop, ended, valid. Side by side, so that a sample reads one cache line.
        self.facts = example.new_zeros(rows, self.envs, 5, dtype=torch.float32)
        self.written = example.new_zeros((), dtype=torch.int64)

    def add(self, rollout: Rollout) -> None:
        steps = len(rollout.action)
        rows = (self.written + torch.arange(steps, device=self.written.device)) % self.rows
        facts = (rollout.action, rollout.reward, rollout.stop, rollout.ended, rollout.valid)
        self.observations.index_copy_(0, rows, rollout.observation)
        self.facts.index_copy_(0, rows, torch.stack([fact.float() for fact in facts], -1))
        self.written += steps

    def sample(self, chance: Tensor, gamma: Tensor) -> dict[str, Tensor]:
        """A transition for each column of `chance`, (2, batch). Its target is reward + discount * V(following)."""
        held = self.written.clamp(max=self.rows)
        choices = (held - self.n_step).clamp(min=0)  # the newest rows have no successors yet
        row = (self.written - held) % self.rows + (chance[0] * choices).long()
        size = self.rows * self.envs

        def wrap(index: Tensor) -> Tensor:
            return torch.where(index >= size, index - size, index)

        first = index = wrap(row * self.envs + (chance[1] * self.envs).long())
        facts, observations = self.facts.flatten(0, 1), self.observations.flatten(0, 1)
        total, discount = torch.zeros_like(chance[0]), torch.ones_like(chance[0])
        going = torch.ones_like(first, dtype=torch.bool)
        for _ in range(self.n_step):
            _, reward, stop, ended, _ = facts[index].unbind(1)
            total = torch.where(going, total + discount * reward, total)
            discount = torch.where(going, discount * gamma * (1 - stop), discount)
            index = torch.where(going, wrap(index + self.envs), index)
            going = going & (ended == 0)
        action, *_, valid = facts[first].unbind(1)
        return {
            "observation": observations[first],
            "action": action.long(),
            "reward": total,
            "discount": discount,
            "following": observations[index],
            "valid": valid * (choices > 0),
        }

    def state(self) -> dict[str, Tensor]:
        return {"observations": self.observations, "facts": self.facts, "written": self.written}
