"""Checkpoints: plain arrays in Parquet, with no pickle anywhere."""

import logging
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from smartpong.core.errors import DamagedFile, SmartPongError
from smartpong.core.home import Home
from smartpong.store import parts

CHUNK_BYTES = 1 << 26  # a Parquet value holds at most 2 GB
BUFFERS = "-bulk"  # the suffix of the file with recent experience
STORED_NAMES = {"milestones": "marks", "keep_last_only": "alone", "runtime_info": "recipe"}  # of `Progress`


@dataclass(kw_only=True)
class Progress:
    """How far a run had come at a checkpoint."""

    step: int = 0
    episodes: int = 0
    seconds: float = 0
    milestones: list[int] = field(default_factory=list)  # the steps of the checkpoints that are kept for good
    scores: list[tuple[int, float]] = field(default_factory=list)  # (step, mean) of the run's own evaluations
    truncated: float = 0  # the fraction of the last one's games that a time limit cut
    evaluated_steps: int = 0  # what those before the end cost, in agent steps
    keep_last_only: bool = False  # the last checkpoint of a sweep's trial, which keeps no other
    runtime_info: dict[str, Any] = field(default_factory=dict)  # see Trainer.runtime_info

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Progress":
        names = {stored_name: name for name, stored_name in STORED_NAMES.items()}
        return cls(**{names.get(name, name): value for name, value in stored.items()})

    def to_stored(self) -> dict[str, Any]:
        return {STORED_NAMES.get(name, name): value for name, value in asdict(self).items()}

    @property
    def unevaluated(self) -> int:
        """How many kept checkpoints after the first have no score."""
        return len(set(self.milestones[1:]) - {step for step, _ in self.scores})

    @property
    def score(self) -> float | None:
        return self.scores[-1][1] if self.scores else None


@dataclass
class Checkpoint:
    progress: Progress
    state: Mapping[str, np.ndarray]
    buffers: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in (*self.state.values(), *self.buffers.values()))


def _encode(run_id: str, step: int, arrays: Mapping[str, np.ndarray]) -> pa.Table:
    """The data goes in as bytes: pyarrow never lets go of a memoryview, which would keep every checkpoint in memory."""
    rows = [
        {"run_id": run_id, "step": step, "name": name, "dtype": array.dtype.name, "shape": array.shape}
        | {"chunk": chunk, "data": array.reshape(-1).view(np.uint8)[start : start + CHUNK_BYTES].tobytes()}
        for name, array in arrays.items()
        for chunk, start in enumerate(range(0, max(1, array.nbytes), CHUNK_BYTES))
    ]
    return parts.from_rows("checkpoints", rows)


def _decode(table: pa.Table) -> dict[str, np.ndarray]:
    chunks, forms = defaultdict(list), {}
    for row, data in zip(table.drop_columns("data").to_pylist(), table["data"], strict=True):
        chunks[row["name"]].append(np.frombuffer(data.as_buffer(), np.uint8))
        forms[row["name"]] = row["dtype"], row["shape"]
    return {name: np.concatenate(chunks[name]).view(dtype).reshape(shape) for name, (dtype, shape) in forms.items()}


def paths(home: Home, run_id: str, suffix: str = "") -> dict[int, Path]:
    return parts.numbered(home.folder("checkpoints", run_id), suffix)


def save(home: Home, run_id: str, checkpoint: Checkpoint) -> None:
    """The main file goes last: it makes the whole count."""
    step = checkpoint.progress.step
    if checkpoint.buffers:
        parts.write(
            home, "checkpoints", run_id, parts.part_name(step, BUFFERS), _encode(run_id, step, checkpoint.buffers)
        )
    rows = _encode(run_id, step, checkpoint.state)
    parts.write(home, "checkpoints", run_id, parts.part_name(step), rows, progress=checkpoint.progress.to_stored())
    prune(home, run_id, checkpoint.progress)


def prune(home: Home, run_id: str, progress: Progress) -> None:
    """Keeps the milestones and the latest two, and buffers only for those two."""
    latest = list(paths(home, run_id))[-1 if progress.keep_last_only else -2 :]
    for suffix, kept in (("", {*latest, *progress.milestones}), (BUFFERS, set(latest))):
        for old, path in paths(home, run_id, suffix).items():
            if old not in kept:
                path.unlink()


def progress_of(path: Path) -> Progress:
    return Progress.from_stored(parts.read(path, columns=[])[1]["progress"])


def load(home: Home, run_id: str, step: int, *, buffers: bool = False) -> Checkpoint:
    folder = home.folder("checkpoints", run_id)
    table, metadata = parts.read(folder / parts.part_name(step))
    buffers_path = folder / parts.part_name(step, BUFFERS)
    extra = _decode(parts.read(buffers_path)[0]) if buffers and buffers_path.exists() else {}
    return Checkpoint(Progress.from_stored(metadata["progress"]), _decode(table), extra)


def choose(home: Home, run_id: str, step: int | None = None, *, best: bool = False, skip: Container[int] = ()) -> int:
    """The step of the latest checkpoint, of the best, or of the one at `step`."""
    found = {at: path for at, path in paths(home, run_id).items() if at not in skip}
    if not found:
        raise SmartPongError(f"Run {run_id} has no {'whole ' * bool(skip)}checkpoint. It gets one when it trains.")
    if best:
        progress = progress_of(found[max(found)])
        scores = [(score, at) for at, score in progress.scores if at in found]
        if not scores:
            raise SmartPongError(f"Run {run_id} has not been scored yet. Leave out --best to take the latest.")
        last_scored = max(at for _, at in scores)
        if progress.milestones[-1] > last_scored:
            raise SmartPongError(
                f"Run {run_id} has not been evaluated since step {last_scored:,}, so its best checkpoint is not known. "
                "Leave out --best to take the latest, or give --step."
            )
        if progress.unevaluated:
            logging.getLogger("smartpong").warning(
                "%d kept checkpoints of run %s were not evaluated, so --best chooses among the other %d.",
                *(progress.unevaluated, run_id, len(scores)),
            )
        return max(scores)[1]
    if step is not None and step not in found:
        nearest = min(found, key=lambda at: abs(at - step))
        raise SmartPongError(f"Run {run_id} has no checkpoint at step {step}. The nearest is at {nearest}.")
    return max(found) if step is None else step


def fetch(home: Home, run_id: str, step: int | None = None, *, best: bool = False, buffers: bool = False) -> Checkpoint:
    """`choose`, then `load`, passing over checkpoints that are damaged, or that a running run prunes in between."""
    skip: set[int] = set()
    while True:
        chosen = max(paths(home, run_id).keys() - skip, default=0)  # the one that `choose` reads
        try:
            chosen = choose(home, run_id, step, best=best, skip=skip)
            return load(home, run_id, chosen, buffers=buffers)
        except DamagedFile as error:
            logging.getLogger("smartpong").warning("%s It is passed over.", error)
        except FileNotFoundError:
            pass
        skip.add(chosen)
