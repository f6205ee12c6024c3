"""The statistics that reports, charts and benchmarks show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Band(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_interval(scores: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval of the mean. With a few seeds a bootstrap would cover far less.

    Scores that are all equal say nothing of their spread, and have none.
    """
    if len(set(scores)) < 2:
        return None
    from scipy.special import stdtrit  # the t distribution's quantile. The dashboard never needs it

    mean = float(np.mean(scores))
    margin = float(stdtrit(len(scores) - 1, 0.975) * np.std(scores, ddof=1) / len(scores) ** 0.5)
    return mean - margin, mean + margin


def median_wait(waits: Sequence[float | None]) -> float | None:
    """Over seeds. None is a seed that never got there, which counts as the slowest."""
    median = float(np.median([np.inf if wait is None else wait for wait in waits]))
    return median if np.isfinite(median) else None


def band(x: np.ndarray, curves: Sequence[Sequence[Sequence[float]]] | Sequence[np.ndarray]) -> Band:
    """The mean and range at each `x` of those (xs, ys) curves that reach it."""
    values = np.array([np.interp(x, xs, ys, left=np.nan, right=np.nan) for xs, ys in curves])
    return Band(np.nanmean(values, 0), np.nanmin(values, 0), np.nanmax(values, 0))


def smooth(x: np.ndarray, y: np.ndarray, reach: float) -> np.ndarray:
    """The mean of the points within `reach` of each."""
    first = np.searchsorted(x, x - reach)
    last = np.searchsorted(x, x + reach, side="right")
    sums = np.concatenate([[0], np.cumsum(y)])
    return (sums[last] - sums[first]) / (last - first)


def mean_between(x: np.ndarray, y: np.ndarray, start: float, end: float) -> float:
    """Of a curve, between two fractions of its length."""
    return float(np.interp(np.linspace(start, end, 50) * (x[-1] - x[0]) + x[0], x, y).mean())
