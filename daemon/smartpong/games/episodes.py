"""From what a game's rules say of a step to a `TimeStep`: episode totals, resets and frame stacks."""

from typing import NamedTuple

import torch
from torch import Tensor

from smartpong.core.game import EpisodeInfo, TimeStep


class Outcome(NamedTuple):
    """What the rules say of a step. Each is (envs,), and the flags are booleans."""

    reward: Tensor  # what the agent learns from
    terminated: Tensor
    truncated: Tensor | None = None  # by a time limit. By default never
    terminal: Tensor | None = None  # returns end here, though the episode may not. By default only where it terminates
    raw_reward: Tensor | None = None  # the game's own, if `reward` is shaped or clipped
    score_delta: Tensor | None = None  # added to the score. By default the raw reward


class EpisodeTracker:
    """Each env's running totals, whether its episode has just ended and, if the game stacks them, its last frames."""

    def __init__(self, first: Tensor, stack: int, dtype: torch.dtype = torch.float32) -> None:
        """`first` is the (envs, ...) frame that the episodes start with."""
        self.totals = {name: first.new_zeros(len(first), dtype=dtype) for name in ("reward", "score", "length")}
        self.done = torch.zeros(len(first), device=first.device)
        self.frames = torch.stack([torch.zeros_like(first)] * (stack - 1) + [first], 1) if stack else None

    def observation(self, frame: Tensor) -> Tensor:
        return frame if self.frames is None else self.frames.clone()

    def _push_frame(self, frame: Tensor, valid: Tensor) -> Tensor:
        if self.frames is None:
            return frame
        older = self.frames[:, 1:] * valid.view(-1, *[1] * frame.dim()).to(frame.dtype)
        observation = torch.cat([older, frame[:, None]], 1)
        self.frames.copy_(observation)
        return observation

    def update(self, outcome: Outcome, frame: Tensor, render_state: Tensor) -> TimeStep:
        """Where the step only reset the env, its outcome counts for nothing."""
        valid = self.done == 0
        observation = self._push_frame(frame, valid)
        raw_reward = outcome.reward if outcome.raw_reward is None else outcome.raw_reward
        score_delta = raw_reward if outcome.score_delta is None else outcome.score_delta
        terminal = outcome.terminated if outcome.terminal is None else outcome.terminal | outcome.terminated
        done = outcome.terminated if outcome.truncated is None else outcome.terminated | outcome.truncated
        done = done & valid

        changes: dict[str, Tensor | int] = {"reward": raw_reward, "score": score_delta, "length": 1}
        totals = {name: torch.where(valid, total + changes[name], 0) for name, total in self.totals.items()}
        for name, total in self.totals.items():
            total.copy_(totals[name])
        self.done.copy_(done.float())
        info = EpisodeInfo(
            score_delta=torch.where(valid, score_delta.float(), 0),
            truncated=(done & ~outcome.terminated).float(),
            **totals,
        )
        return TimeStep(
            observation=observation,
            reward=torch.where(valid, outcome.reward.float(), 0),
            terminal=(terminal | ~valid).float(),
            done=done.float(),
            valid=valid.float(),
            info=info,
            render_state=render_state,
        )

    def state(self) -> dict[str, Tensor]:
        """By their names in stored checkpoints."""
        tensors = self.totals | {"ended": self.done}
        if self.frames is not None:
            tensors["frames"] = self.frames
        return {f"episode.{name}": tensor for name, tensor in tensors.items()}
