"""A worker's side of the store: rows pile up, and a commit writes them and then the checkpoint."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from smartpong.core.errors import DamagedFile, DiskError
from smartpong.core.home import Home
from smartpong.core.scene import Frame
from smartpong.store import checkpoints, evaluations, parts
from smartpong.store.checkpoints import Checkpoint, Progress
from smartpong.store.tables import SCHEMAS, WORKER_TABLES

MAX_ROWS = 1_000_000
MIN_INTERVAL, MAX_INTERVAL, INTERVAL_FRACTION = 2, 300, 0.02  # seconds, and the fraction of the run's age
MAX_COST = 0.03  # of the time between commits
MAX_PENDING, MAX_PENDING_BYTES = 32, 1 << 28
RESERVE_BYTES = 50_000_000  # left free, so that the supervisor can still record why the run paused

Columns = Mapping[str, Any]


def recover(home: Home, run_id: str, complain: Callable[[str], None]) -> Checkpoint | None:
    """Loads the last whole checkpoint, and moves whatever is newer out of the tables."""
    checkpoint = None
    for step in reversed(checkpoints.paths(home, run_id)):
        try:
            checkpoint = checkpoints.load(home, run_id, step, buffers=True)
            break
        except DamagedFile as error:
            complain(f"{error} It is set aside. The run goes on from the one before, or with none, from step 0.")
    last = checkpoint.progress.step if checkpoint else -1
    # Checkpoints first, newest first: a kill in between must not leave one whose rows are gone.
    for table, suffix in (("checkpoints", ""), ("checkpoints", checkpoints.BUFFERS), *((t, "") for t in WORKER_TABLES)):
        for step, path in reversed(parts.numbered(home.folder(table, run_id), suffix).items()):
            if step > last:
                parts.set_aside(home, path)
    return checkpoint


class Journal:
    """Writes on a thread of its own, so training does not wait for the disk."""

    def __init__(self, home: Home, run_id: str, committed: Callable[[Progress], None]) -> None:
        self.home = home
        self.run_id = run_id
        self.committed = committed
        self.writer = ThreadPoolExecutor(1, "journal")
        self.pending: list[Future[None]] = []
        self.broken = False
        self.last_commit = time.monotonic()
        self.cost = 0.0  # of the last commit, in seconds of CPU
        self._clear()

    def _clear(self) -> None:
        self.episodes: list[Columns] = []
        self.metrics: list[tuple[int, float, Mapping[str, float]]] = []
        self.others: dict[str, Callable[[], pa.Table]] = {}
        self.rows = 0

    def add_window(self, step: int, seconds: float, episodes: Columns, metrics: Mapping[str, float]) -> None:
        if len(episodes["episode"]):
            self.episodes.append(episodes)
            self.rows += len(episodes["episode"])
        self.metrics.append((step, seconds, metrics))
        self.rows += len(metrics)

    def add_evaluation(self, eval_id: str, step: int, game: str, seed: int, episodes: Columns) -> None:
        self.others["evals"] = lambda: evaluations.rows(self.run_id, eval_id, step, game, seed, episodes)

    def add_replay(self, step: int, frames: Sequence[Frame]) -> None:
        labels = {"run_id": self.run_id, "step": step}
        self.others["replays"] = lambda: parts.from_rows("replays", [labels | frame._asdict() for frame in frames])

    def due(self, age: float) -> bool:
        """Parts are never merged, so the interval grows with the run's age: a day makes about 550."""
        interval = min(MAX_INTERVAL, max(MIN_INTERVAL, age * INTERVAL_FRACTION, self.cost / MAX_COST))
        return self.rows >= MAX_ROWS or time.monotonic() - self.last_commit >= interval

    def commit(self, checkpoint: Checkpoint) -> None:
        """Returns before the files are written. Raises what an earlier commit met."""
        allowed = min(MAX_PENDING, MAX_PENDING_BYTES // max(1, checkpoint.size))
        while self.pending and (self.pending[0].done() or len(self.pending) > allowed):
            self.pending.pop(0).result()
        self.pending.append(self.writer.submit(self._write, checkpoint, self.episodes, self.metrics, self.others))
        self.last_commit = time.monotonic()
        self._clear()

    def _write(
        self,
        checkpoint: Checkpoint,
        episodes: list[Columns],
        metrics: list[tuple[int, float, Mapping[str, float]]],
        others: dict[str, Callable[[], pa.Table]],
    ) -> None:
        if self.broken:  # after a gap, no later checkpoint may count
            return
        self.broken = True
        began = time.thread_time()
        if (free := shutil.disk_usage(self.home.path).free) < RESERVE_BYTES + checkpoint.size:
            raise DiskError(f"The disk of {self.home.path} is nearly full: {free / 1e6:.0f} MB are free.")
        tables = {name: make() for name, make in others.items()}
        if metrics:
            rows = [(step, seconds, *item) for step, seconds, values in metrics for item in values.items()]
            columns = dict(zip(("step", "seconds", "name", "value"), zip(*rows, strict=True), strict=True))
            tables["metrics"] = parts.build("metrics", self.run_id, columns, len(rows))
        if episodes:
            joined = {name: np.concatenate([window[name] for window in episodes]) for name in episodes[0]}
            tables["episodes"] = parts.build("episodes", self.run_id, joined, len(joined["episode"]))
        for name in WORKER_TABLES:
            # A table with no file at all is an error to some readers, so the commit at step 0 leaves an empty one.
            if name in tables or not checkpoint.progress.step:
                part = tables.get(name, SCHEMAS[name].empty_table())
                parts.write(self.home, name, self.run_id, parts.part_name(checkpoint.progress.step), part)
        checkpoints.save(self.home, self.run_id, checkpoint)
        self.broken = False
        self.cost = time.thread_time() - began
        self.committed(checkpoint.progress)

    def close(self) -> None:
        """Waits until every commit is on disk. Rows added since the last one are dropped."""
        self.writer.shutdown()
        while self.pending:
            self.pending.pop(0).result()
