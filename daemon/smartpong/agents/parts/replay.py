"""A replay memory on the device. Each frame is stored once; stacks and n-step returns are made when sampled."""

from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.core.agent import Rollout
from smartpong.tensors.precompiled.calls import mark_dynamic

ACTION, REWARD, TERMINAL, DONE, VALID = range(5)


class Transitions(NamedTuple):
    """Each is (batch, ...). The TD target is reward + discount * V(next_observation)."""

    observation: Tensor
    action: Tensor
    reward: Tensor  # the discounted sum over up to n steps
    discount: Tensor  # gamma to the power of those steps, or 0 if the last was terminal
    next_observation: Tensor  # after those steps
    valid: Tensor


class ReplayMemory:
    """A ring of `rows` steps of all envs, sampled uniformly."""

    def __init__(self, rows: int, example: Tensor, n_step: int, stack: int) -> None:
        self.n_step = n_step
        self.stack = stack
        frame = example[:, -1] if stack else example
        self.frames = example.new_zeros(rows, *frame.shape)
        # Side by side, so that a sample reads one cache line.
        self.transitions = example.new_zeros(rows, len(example), 5, dtype=torch.float32)
        self.written = example.new_zeros((), dtype=torch.int64)  # rows, ever
        for tensor in (self.frames, self.transitions):  # so that one library serves any number of rows and envs
            mark_dynamic(tensor, 0)
            mark_dynamic(tensor, 1)

    @property
    def rows(self) -> int:
        return self.frames.shape[0]

    @property
    def envs(self) -> int:
        return self.frames.shape[1]

    def add(self, rollout: Rollout) -> None:
        steps = len(rollout.action)
        rows = (self.written + torch.arange(steps, device=self.written.device)) % self.rows
        columns = (rollout.action, rollout.reward, rollout.terminal, rollout.done, rollout.valid)
        self.frames.index_copy_(0, rows, rollout.observation[:, :, -1] if self.stack else rollout.observation)
        self.transitions.index_copy_(0, rows, torch.stack([column.float() for column in columns], -1))
        self.written += steps

    def truncate(self) -> None:
        """The newest step has lost its successor, so it becomes the last observation of a truncated episode."""
        self.transitions[(self.written - 2) % self.rows, :, DONE] = 1
        self.transitions[(self.written - 1) % self.rows, :, VALID] = 0

    def _shift(self, index: Tensor, rows: int) -> Tensor:
        """The same env's step `rows` later, around the ring. An index is row * envs + env."""
        size = self.rows * self.envs
        index = index + rows * self.envs
        if rows >= 0:
            return torch.where(index >= size, index - size, index)
        return torch.where(index < 0, index + size, index)

    def _observation(self, index: Tensor) -> Tensor:
        frames = self.frames.flatten(0, 1)
        if not self.stack:
            return frames[index]
        transitions = self.transitions.flatten(0, 1)
        indexes = [index]
        same_episode = [torch.ones_like(transitions[index, VALID])]
        for _ in range(self.stack - 1):
            indexes.insert(0, self._shift(indexes[0], -1))
            # A step that reset the env is another episode's.
            same_episode.insert(0, same_episode[0] * transitions[indexes[0], VALID])
        mask = torch.stack(same_episode, 1).view(-1, self.stack, *[1] * (frames.dim() - 1))
        return frames[torch.stack(indexes, 1)] * mask.to(frames.dtype)

    def sample(self, uniform: Tensor, gamma: Tensor) -> Transitions:
        """A transition for each column of `uniform`, (2, batch), which picks a row and an env."""
        # The oldest rows of a full ring have lost their earlier frames, and the newest have no successors yet.
        held = self.written.clamp(max=self.rows - max(0, self.stack - 1))
        usable = (held - self.n_step).clamp(min=0)
        row = (self.written - held) % self.rows + (uniform[0] * usable).long()
        first = self._shift(row * self.envs + (uniform[1] * self.envs).long(), 0)

        transitions = self.transitions.flatten(0, 1)
        index = first
        reward = torch.zeros_like(uniform[0])
        discount = torch.ones_like(reward)
        in_episode = torch.ones_like(reward)
        for _ in range(self.n_step):
            reward = reward + in_episode * discount * transitions[index, REWARD]
            discount = torch.where(in_episode > 0, discount * gamma * (1 - transitions[index, TERMINAL]), discount)
            next_index = torch.where(in_episode > 0, self._shift(index, 1), index)
            in_episode = in_episode * (1 - transitions[index, DONE])
            index = next_index
        return Transitions(
            observation=self._observation(first),
            action=transitions[first, ACTION],
            reward=reward,
            discount=discount,
            next_observation=self._observation(index),
            valid=transitions[first, VALID] * (usable > 0),
        )

    def state(self) -> dict[str, Tensor]:
        """By their names in stored checkpoints."""
        return {"frames": self.frames, "facts": self.transitions, "written": self.written}
