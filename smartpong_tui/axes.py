"""A chart's axes. Ticks are a whole number of cells apart, so that they look as even as they are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smartpong.core.numbers import compact

ROUND_STEPS = (1, 2, 5)
SPARSENESS = 0.1  # what a doubled gap between ticks costs, as a fraction of the axis left empty


class Scale(NamedTuple):
    """Cell 0 is at the lowest value. On a log scale, `first` and `per_cell` are of the logarithm."""

    first: float  # the value in the middle of cell 0
    per_cell: float
    ticks: list[tuple[int, float]]  # each a cell and its value
    log: bool = False

    def cell(self, value: np.ndarray | float) -> np.ndarray:
        linear = np.log10(np.maximum(value, 1e-300)) if self.log else np.asarray(value)
        return (linear - self.first) / self.per_cell

    def value(self, cell: float) -> float:
        linear = self.first + cell * self.per_cell
        return 10**linear if self.log else linear


def _steps_near(rough: float, whole: bool) -> list[float]:
    unit = 10.0 ** math.floor(math.log10(rough))
    steps = [unit * power * factor for power in (0.1, 1, 10) for factor in ROUND_STEPS]
    return sorted({max(1, round(step)) for step in steps}) if whole else steps


def fit(low: float, high: float, cells: int, least_gap: int, log: bool = False) -> Scale:
    """The scale that shows `low` to `high` in `cells` with the least room to spare. A log scale's must be above 0."""
    if log:
        low, high = math.log10(low), math.log10(high)
    span = max(high - low, 1e-9 * abs(high), 1e-300)
    best = Scale(low, span / max(1, cells - 1), [(0, low), (cells - 1, low + span)])
    least_cost = math.inf
    for step in _steps_near(span * least_gap / cells, whole=log and span >= 1):
        gap = min(math.floor(step * cells / span), 4 * cells)
        # A value may lie anywhere in the first and in the last cell.
        while gap >= least_gap and round(high * gap / step) - round(low * gap / step) >= cells:
            gap -= 1
        if gap < least_gap:
            continue
        per_cell = step / gap
        first = round(low / per_cell)
        ticks = [(cell, (first + cell) // gap * step) for cell in range(-first % gap, cells, gap)]
        cost = 1 - span / per_cell / cells + SPARSENESS * gap / least_gap
        if len(ticks) >= 2 and cost < least_cost:
            best, least_cost = Scale(first * per_cell, per_cell, ticks), cost
    return best._replace(log=True, ticks=[(cell, 10**value) for cell, value in best.ticks]) if log else best


def labels(values: Sequence[float]) -> list[str]:
    """With as few figures as tell them apart."""
    options = ([compact(value, figures) for value in values] for figures in range(3, 9))
    return next((texts for texts in options if len(set(texts)) == len(texts)), [compact(value) for value in values])
