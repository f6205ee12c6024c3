"""What iterations leave on the device, and how a window of them becomes episodes, metrics and replay frames."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from smartpong.config.run import RunConfig
from smartpong.core.game import Game, Step
from smartpong.core.scene import Frame
from smartpong.tensors.devices import Device

CLIP_FRAMES = 300
SPARSE_CLIP_FRAMES = 1500  # some Gymnasium games are filmed only now and then
MAX_WINDOW_STEPS = 2_000_000
MAX_WINDOW_ROWS = 1024  # steps of each env
TALLIES = 3
ESTIMATE_STEPS = 10_000  # the least memory of the estimate, for all envs together
SHORT_WINDOW = 4  # iterations: closing a window takes time, and waits for a GPU
POINTS = 200


class Record(NamedTuple):
    ended: Tensor  # (steps, envs)
    ledger: Tensor  # (steps, 4, envs): reward, score, length, truncated
    footage: Tensor  # (steps, values): see `film`
    tallies: Tensor  # see `tally`. This and the first two are where the game runs
    metrics: Tensor  # the learner's
    names: tuple[str, ...]  # of those metrics


class Report(NamedTuple):
    episodes: dict[str, np.ndarray]  # columns of the episodes table
    metrics: dict[str, float]


def film(views: Tensor, action: Tensor, outputs: Tensor) -> Tensor:
    """For env 0, a row per step: its action, the policy's outputs and the game's view."""
    return torch.cat([action[:, :1].float(), outputs[:, :, 0], views.to(action.device, torch.float32)], 1)


def develop(footage: Sequence[Sequence[float]], first: int, game: Game, actions: int) -> list[Frame]:
    return [
        Frame(frame, scene.to_json(), int(row[0]), [round(value, 4) for value in row[1 : 1 + actions]])
        for frame, row in enumerate(footage, first)
        if (scene := game.scene(row[1 + actions :]))
    ]


def tally(points: Tensor, ended: Tensor) -> list[Tensor]:
    """Points won, points lost and episodes ended: what `Game.estimate` takes."""
    return [points.clamp(min=0).sum(), -points.clamp(max=0).sum(), ended.sum()]


def record(steps: Sequence[Step], footage: Tensor, metrics: Mapping[str, Tensor]) -> Record:
    ended = torch.stack([step.ended for step in steps])
    points = torch.stack([step.ledger.points for step in steps])
    ledger = torch.stack([column for step in steps for column in step.ledger[1:]]).unflatten(0, (len(steps), -1))
    values = torch.stack(list(metrics.values())) if metrics else footage.new_zeros(0)
    return Record(ended, ledger, footage, torch.stack(tally(points, ended)), values, tuple(metrics))


class Window:
    def __init__(self, game: Game, config: RunConfig, device: Device) -> None:
        self.game, self.config = game, config
        self.longest = min(MAX_WINDOW_STEPS // config.batch, MAX_WINDOW_ROWS // config.agent.rollout)
        if device.asynchronous:
            self.shortest = SHORT_WINDOW
        else:
            self.shortest = min(SHORT_WINDOW, self.longest, config.steps // config.batch // POINTS)
        self.records: list[Record] = []
        self.first_step = 0
        self.kept = CLIP_FRAMES if config.game.on_device else SPARSE_CLIP_FRAMES
        # The next frame's number and the rows before it. Replaced whole, since another thread reads it.
        self.reel: tuple[int, list[np.ndarray]] = 0, []
        self.tally = torch.zeros(TALLIES + 1, dtype=torch.float64)  # fading sums, and the rows that they have seen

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

    def close(self, first_episode: int, diagnosis: Mapping[str, Tensor]) -> Report:
        records, self.records = self.records, []
        episodes = self._episodes(records, first_episode)
        # An overlapped loop's first iteration has learned nothing yet.
        names = records[-1].names
        tallies = torch.stack([record.tallies for record in records]).cpu()
        learned = torch.stack([record.metrics for record in records if record.names == names]).cpu()
        metrics = dict(zip(names, learned.double().mean(0).tolist(), strict=True))
        metrics |= {name: value.item() for name, value in diagnosis.items()}
        if (estimate := self._estimate(tallies.tolist())) is not None:
            metrics["estimate"] = estimate
        if len(episodes["episode"]):
            metrics |= {f"episode.{name}": float(episodes[name].mean()) for name in ("reward", "score", "length")}

        footage = torch.cat([record.footage for record in records])
        next_frame = self.first_step // self.config.game.envs + len(footage)
        self.reel = next_frame, [*self.reel[1], *footage[-self.kept :].cpu().numpy()][-self.kept :]
        return Report(episodes, metrics)

    def _estimate(self, tallies: list[list[float]]) -> float | None:
        """From the latest play. All envs start in step, so a shorter look would see only wins, then only losses."""
        rows, horizon = self.config.agent.rollout, self.config.game.horizon
        memory = max(horizon, ESTIMATE_STEPS / self.config.game.envs)
        *sums, seen = self.tally.tolist()
        for latest in tallies:
            sums = [old * math.exp(-rows / memory) + new for old, new in zip(sums, latest, strict=True)]
        seen += rows * len(tallies)
        self.tally.copy_(torch.tensor([*sums, seen], dtype=torch.float64))
        return self.game.estimate(*sums) if seen >= horizon else None

    def _episodes(self, records: list[Record], first_episode: int) -> dict[str, np.ndarray]:
        rollout, ended = self.config.agent.rollout, torch.stack([record.ended for record in records])
        if self.config.dataset:  # its episodes were somebody else's
            ended.zero_()
        iteration, row, env = ended.nonzero().unbind(1)
        counts = torch.bincount(iteration, minlength=len(records)).tolist()
        parts = zip(records, row.split(counts), env.split(counts), strict=True)
        reward, score, length, truncated = torch.cat([one.ledger[rows, :, envs] for one, rows, envs in parts]).cpu().T
        return {
            "episode": np.arange(first_episode, first_episode + len(row)),
            "step": self.first_step + ((iteration * rollout + row).cpu().numpy() + 1) * self.config.game.envs,
            "reward": reward.double().numpy(),
            "score": score.double().numpy(),
            "length": length.long().numpy(),
            "truncated": truncated.bool().numpy(),
        }

    def clip(self, wanted: int = CLIP_FRAMES) -> list[Frame]:
        """The latest steps of env 0."""
        (next_frame, rows), actions = self.reel, len(self.config.game.action_names)
        for length in (wanted, self.kept):
            latest = [row.tolist() for row in rows[-length:]]
            if frames := develop(latest, next_frame - len(latest), self.game, actions):
                break
        return frames
