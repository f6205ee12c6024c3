"""A replay memory on the device. Each frame is stored once; stacks and n-step returns are made when sampled."""

import torch
from torch import Tensor

from smartpong.core.agent import Rollout

ACTION, REWARD, STOP, ENDED, VALID = range(5)


class ReplayMemory:
    """A ring of `rows` steps of all envs."""

    def __init__(self, rows: int, example: Tensor, n_step: int, stack: int) -> None:
        self.rows, self.envs, self.n_step, self.stack = rows, len(example), n_step, stack
        self.frames = example.new_zeros(rows, *(example[:, -1] if stack else example).shape)
        # Side by side, so that a sample reads one cache line.
        self.facts = example.new_zeros(rows, self.envs, 5, dtype=torch.float32)
        self.written = example.new_zeros((), dtype=torch.int64)

    def add(self, rollout: Rollout) -> None:
        steps = len(rollout.action)
        rows = (self.written + torch.arange(steps, device=self.written.device)) % self.rows
        facts = (rollout.action, rollout.reward, rollout.stop, rollout.ended, rollout.valid)
        self.frames.index_copy_(0, rows, rollout.observation[:, :, -1] if self.stack else rollout.observation)
        self.facts.index_copy_(0, rows, torch.stack([fact.float() for fact in facts], -1))
        self.written += steps

    def cut(self) -> None:
        """The newest step has lost its successor, so it becomes the last observation of a cut episode."""
        self.facts[(self.written - 2) % self.rows, :, ENDED] = 1
        self.facts[(self.written - 1) % self.rows, :, VALID] = 0

    def _shift(self, index: Tensor, rows: int) -> Tensor:
        """Indexes count steps of single envs, around the ring."""
        size, index = self.rows * self.envs, index + rows * self.envs
        return (
            torch.where(index >= size, index - size, index)
            if rows >= 0
            else torch.where(index < 0, index + size, index)
        )

    def _observation(self, index: Tensor) -> Tensor:
        frames, facts = self.frames.flatten(0, 1), self.facts.flatten(0, 1)
        if not self.stack:
            return frames[index]
        places, present = [index], [torch.ones_like(facts[index, VALID])]
        for _ in range(self.stack - 1):
            places.insert(0, self._shift(places[0], -1))
            present.insert(0, present[0] * facts[places[0], VALID])  # a step that reset the env is another episode's
        stacked = frames[torch.stack(places, 1)]
        return stacked * torch.stack(present, 1).view(-1, self.stack, *[1] * (frames.dim() - 1)).to(frames.dtype)

    def sample(self, chance: Tensor, gamma: Tensor) -> dict[str, Tensor]:
        """A transition for each column of `chance`, (2, batch). Its target is reward + discount * V(following)."""
        # The oldest rows of a full ring have lost their earlier frames, and the newest have no successors yet.
        held = self.written.clamp(max=self.rows - max(0, self.stack - 1))
        choices = (held - self.n_step).clamp(min=0)
        row = (self.written - held) % self.rows + (chance[0] * choices).long()
        first = index = self._shift(row * self.envs + (chance[1] * self.envs).long(), 0)
        facts = self.facts.flatten(0, 1)
        total, discount = torch.zeros_like(chance[0]), torch.ones_like(chance[0])
        going = torch.ones_like(total)
        for _ in range(self.n_step):
            total = total + going * discount * facts[index, REWARD]
            discount = torch.where(going > 0, discount * gamma * (1 - facts[index, STOP]), discount)
            index, going = torch.where(going > 0, self._shift(index, 1), index), going * (1 - facts[index, ENDED])
        return {
            "observation": self._observation(first),
            "action": facts[first, ACTION],
            "reward": total,
            "discount": discount,
            "following": self._observation(index),
            "valid": facts[first, VALID] * (choices > 0),
        }

    def state(self) -> dict[str, Tensor]:
        return {"frames": self.frames, "facts": self.facts, "written": self.written}
