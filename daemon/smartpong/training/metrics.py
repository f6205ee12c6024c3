"""What iterations leave on the device, and how a window of them becomes episodes and metrics."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.games import GameConfig
from smartpong.config.run import RunConfig
from smartpong.core.agent import check_metrics
from smartpong.core.game import Game, TimeStep
from smartpong.tensors.devices import Device
from smartpong.training import scores
from smartpong.training.replays import RecentFrames

MAX_WINDOW_STEPS = 2_000_000
MAX_WINDOW_ROWS = 1024  # steps of each env
SHORT_WINDOW = 4  # iterations: a flush takes time, and waits for a GPU
POINTS = 200
ESTIMATE_STEPS = 10_000  # the least memory of the estimate, for all envs together


class Record(NamedTuple):
    """Of an iteration. The first three are where the game runs."""

    done: Tensor  # (steps, envs)
    episode_info: Tensor  # (steps, 4, envs): reward, score, length, truncated
    score_counts: Tensor  # see `count_scores`
    frames: Tensor  # see `pack_frames`
    metrics: Tensor  # the learner's
    metric_names: tuple[str, ...]


class Report(NamedTuple):
    episodes: dict[str, np.ndarray]  # columns of the episodes table
    metrics: dict[str, float]


def record(game: GameConfig, steps: Sequence[TimeStep], frames: Tensor, metrics: Mapping[str, Tensor]) -> Record:
    done = torch.stack([step.done for step in steps])
    score_delta = torch.stack([step.info.score_delta for step in steps])
    columns: list[Tensor] = []
    for step in steps:
        columns += [step.info.reward, step.info.score, step.info.length, step.info.truncated]
    episode_info = torch.stack(columns).unflatten(0, (len(steps), -1))
    check_metrics(metrics)
    values = torch.stack(list(metrics.values())) if metrics else frames.new_zeros(0)
    return Record(
        done,
        episode_info,
        scores.count_scores(game, score_delta, episode_info[:, 1], done),
        frames,
        values,
        tuple(metrics),
    )


class MetricsBuffer:
    """Holds a window of iterations' records, so that the device is read once for all of them."""

    def __init__(self, game: Game, config: RunConfig, device: Device) -> None:
        self.config = config
        self.longest = min(MAX_WINDOW_STEPS // config.batch, MAX_WINDOW_ROWS // config.agent.rollout)
        if device.asynchronous:
            self.shortest = SHORT_WINDOW
        else:
            self.shortest = min(SHORT_WINDOW, self.longest, config.steps // config.batch // POINTS)
        self.records: list[Record] = []
        self.first_step = 0
        self.recent_frames = RecentFrames(game, config.game)
        # Fading sums of `count_scores`, and the steps of each env that they have seen.
        self.estimate_sums = torch.zeros(4, dtype=torch.float64)

    def add(self, step: int, record: Record) -> None:
        if not self.records:
            self.first_step = step
        self.records.append(record)

    @property
    def full(self) -> bool:
        """Windows grow with the run, to 0.5% of its age, so a long run logs no more than it must. Short runs on a CPU
        start with single iterations.
        """
        by_age = self.first_step // self.config.batch // POINTS
        return len(self.records) >= max(self.shortest, min(self.longest, by_age))

    def flush(self, first_episode: int, diagnosis: Mapping[str, Tensor]) -> Report:
        records = self.records
        self.records = []
        episodes = self._episodes(records, first_episode)
        # An overlapped loop's first iteration has learned nothing yet, and has no metrics.
        names = records[-1].metric_names
        learned = torch.stack([record.metrics for record in records if record.metric_names == names]).cpu()
        metrics = dict(zip(names, learned.double().mean(0).tolist(), strict=True))
        metrics |= {name: value.item() for name, value in diagnosis.items()}
        estimate = self._estimate(torch.stack([record.score_counts for record in records]).cpu().tolist())
        if estimate is not None:
            metrics["estimate"] = estimate
        if len(episodes["episode"]):
            metrics |= {f"episode.{name}": float(episodes[name].mean()) for name in ("reward", "score", "length")}
        first_frame = self.first_step // self.config.game.envs
        self.recent_frames.add(first_frame, torch.cat([record.frames for record in records]))
        return Report(episodes, metrics)

    def _estimate(self, score_counts: list[list[float]]) -> float | None:
        """From the latest play. All envs start in step, so a shorter look would see only wins, then only losses."""
        rollout = self.config.agent.rollout
        horizon = self.config.game.horizon
        decay = math.exp(-rollout / max(horizon, ESTIMATE_STEPS / self.config.game.envs))
        *sums, seen = self.estimate_sums.tolist()
        for counts in score_counts:
            sums = [old * decay + new for old, new in zip(sums, counts, strict=True)]
        seen += rollout * len(score_counts)
        self.estimate_sums.copy_(torch.tensor([*sums, seen], dtype=torch.float64))
        return scores.estimate(self.config.game, sums) if seen >= horizon and not self.config.dataset else None

    def _episodes(self, records: list[Record], first_episode: int) -> dict[str, np.ndarray]:
        done = torch.stack([record.done for record in records])
        if self.config.dataset:  # its episodes were somebody else's
            done.zero_()
        iteration, row, env = done.nonzero().unbind(1)
        counts = torch.bincount(iteration, minlength=len(records)).tolist()
        finished = []
        for record, rows, envs in zip(records, row.split(counts), env.split(counts), strict=True):
            finished.append(record.episode_info[rows, :, envs])
        reward, score, length, truncated = torch.cat(finished).cpu().T
        steps_per_env = (iteration * self.config.agent.rollout + row).cpu().numpy() + 1
        return {
            "episode": np.arange(first_episode, first_episode + len(row)),
            "step": self.first_step + steps_per_env * self.config.game.envs,
            "reward": reward.double().numpy(),
            "score": score.double().numpy(),
            "length": length.long().numpy(),
            "truncated": truncated.bool().numpy(),
        }
