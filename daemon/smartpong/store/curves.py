"""A run's metrics as curves for charts, held in bounded memory."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from smartpong.core.errors import DamagedFile
from smartpong.core.home import Home
from smartpong.protocol.worker_messages import MetricsRow
from smartpong.store import parts

AXES = ("steps", "seconds", "episodes")
MAX_POINTS = 20_000


def _buckets(x: np.ndarray, count: int) -> np.ndarray:
    return np.minimum(((x - x[0]) * (count / max(x[-1] - x[0], 1e-9))).astype(int), count - 1)


def thin(points: np.ndarray, buckets: int, axis: int = 0) -> np.ndarray:
    """Of (points, 3 axes + value), the first, the last, and the lowest and highest of each stretch of the axis."""
    if len(points) <= 2 * buckets:
        return points
    bucket = _buckets(points[:, axis], buckets)
    order = np.lexsort((points[:, -1], bucket))
    starts = np.flatnonzero(np.diff(bucket[order], prepend=-1))
    return points[np.unique([0, *order[starts], *order[starts - 1], len(points) - 1])]


def average(points: np.ndarray, buckets: int, axis: int = 0) -> np.ndarray:
    """Like `thin`, with the mean of each stretch. Only this may be smoothed or averaged further."""
    if len(points) <= buckets:
        return points
    starts = np.flatnonzero(np.diff(_buckets(points[:, axis], buckets), prepend=-1))
    return np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]


class Curves:
    def __init__(self, home: Home, run_id: str, complain: Callable[[str], None]) -> None:
        self.folder = home.folder("metrics", run_id)
        self.complain = complain
        self.series: dict[str, np.ndarray] = {}  # each (points, 4): step, seconds, episodes, value
        self.seen: list[tuple[int, int]] = []  # the step and inode of each part that is in `series`

    def refresh(self) -> None:
        """Reads the parts that are new. If a resume has replaced some, it starts over."""
        try:
            found = {(step, path.stat().st_ino): path for step, path in parts.numbered(self.folder).items()}
        except FileNotFoundError:
            return
        if list(found)[: len(self.seen)] != self.seen:
            self.series, self.seen = {}, []
        tables = []
        for key in list(found)[len(self.seen) :]:
            try:
                tables.append(parts.read(found[key], ["step", "seconds", "name", "value"])[0])
            except DamagedFile as error:
                self.complain(f"{error} Its points are left out.")
            except FileNotFoundError:
                break
            self.seen.append(key)
        if tables:
            self._extend(pa.concat_tables(tables))

    def _extend(self, table: pa.Table) -> None:
        names = table["name"].combine_chunks().dictionary_encode()
        step, seconds, value = (table[column].to_numpy() for column in ("step", "seconds", "value"))
        rows = {name: names.indices.to_numpy() == code for code, name in enumerate(names.dictionary.to_pylist())}
        counted = rows.get("episodes")
        episodes = step * 0 if counted is None else np.interp(step, step[counted], value[counted])
        points = np.column_stack([step, seconds, episodes, value])
        for name, chosen in rows.items():
            series = np.concatenate([self.series.get(name, points[:0]), points[chosen]])
            self.series[name] = average(series, MAX_POINTS // 2) if len(series) > MAX_POINTS else series

    def names(self, tail: Sequence[MetricsRow]) -> list[str]:
        return sorted({*self.series, *(name for _, _, values in tail[-50:] for name in values)})

    def points(self, name: str, tail: Sequence[MetricsRow]) -> np.ndarray:
        """The stored curve, then the rows of `tail` that are not stored yet."""
        stored = self.seen[-1][0] if self.seen else -1
        fresh = [
            (step, seconds, values.get("episodes", 0), values[name])
            for step, seconds, values in tail
            if step > stored and name in values
        ]
        return np.concatenate([self.series.get(name, np.empty((0, 4))), np.reshape(fresh, (-1, 4))])
