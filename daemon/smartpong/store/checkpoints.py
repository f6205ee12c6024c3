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
BULK = "-bulk"


@dataclass(kw_only=True)
class Progress:
    """How far a run had come at a checkpoint."""

    step: int = 0
    episodes: int = 0
    seconds: float = 0
    marks: list[int] = field(default_factory=list)  # the steps of the checkpoints that are kept for good
    scores: list[tuple[int, float]] = field(default_factory=list)  # (step, mean) of the run's own evaluations
    evaluated_steps: int = 0  # what those cost, in agent steps
    alone: bool = False  # the last checkpoint of a sweep's trial, which keeps no other
    recipe: dict[str, Any] = field(default_factory=dict)  # see Trainer.recipe

    @property
    def score(self) -> float | None:
        return self.scores[-1][1] if self.scores else None


@dataclass
class Checkpoint:
    progress: Progress
    state: Mapping[str, np.ndarray]
    bulk: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in (*self.state.values(), *self.bulk.values()))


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
    if checkpoint.bulk:
        parts.write(home, "checkpoints", run_id, parts.part_name(step, BULK), _encode(run_id, step, checkpoint.bulk))
    rows, progress = _encode(run_id, step, checkpoint.state), asdict(checkpoint.progress)
    parts.write(home, "checkpoints", run_id, parts.part_name(step), rows, progress=progress)
    prune(home, run_id, checkpoint.progress)


def prune(home: Home, run_id: str, progress: Progress) -> None:
    """Keeps the marks and the latest two, and bulk only for those two."""
    latest = list(paths(home, run_id))[-1 if progress.alone else -2 :]
    for suffix, kept in (("", {*latest, *progress.marks}), (BULK, set(latest))):
        for old, path in paths(home, run_id, suffix).items():
            if old not in kept:
                path.unlink()


def progress_of(path: Path) -> Progress:
    return Progress(**parts.read(path, columns=[])[1]["progress"])


def load(home: Home, run_id: str, step: int, *, bulk: bool = False) -> Checkpoint:
    folder = home.folder("checkpoints", run_id)
    table, metadata = parts.read(folder / parts.part_name(step))
    bulk_path = folder / parts.part_name(step, BULK)
    extra = _decode(parts.read(bulk_path)[0]) if bulk and bulk_path.exists() else {}
    return Checkpoint(Progress(**metadata["progress"]), _decode(table), extra)


def choose(home: Home, run_id: str, step: int | None = None, *, best: bool = False, skip: Container[int] = ()) -> int:
    """The step of the latest checkpoint, of the best, or of the one at `step`."""
    found = {at: path for at, path in paths(home, run_id).items() if at not in skip}
    if not found:
        raise SmartPongError(f"Run {run_id} has no {'whole ' * bool(skip)}checkpoint. It gets one when it trains.")
    if best:
        scores = [(score, at) for at, score in progress_of(found[max(found)]).scores if at in found]
        if not scores:
            raise SmartPongError(f"Run {run_id} has not been scored yet. Leave out --best to take the latest.")
        return max(scores)[1]
    if step is not None and step not in found:
        nearest = min(found, key=lambda at: abs(at - step))
        raise SmartPongError(f"Run {run_id} has no checkpoint at step {step}. The nearest is at {nearest}.")
    return max(found) if step is None else step


def fetch(home: Home, run_id: str, step: int | None = None, *, best: bool = False, bulk: bool = False) -> Checkpoint:
    """`choose`, then `load`, passing over checkpoints that are damaged, or that a running run prunes in between."""
    skip: set[int] = set()
    while True:
        chosen = max(paths(home, run_id).keys() - skip, default=0)  # the one that `choose` reads
        try:
            chosen = choose(home, run_id, step, best=best, skip=skip)
            return load(home, run_id, chosen, bulk=bulk)
        except DamagedFile as error:
            logging.getLogger("smartpong").warning("%s It is passed over.", error)
        except FileNotFoundError:
            pass
        skip.add(chosen)
