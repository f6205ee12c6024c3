"""Line charts as lines of text, rasterised with numpy into braille or ASCII."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from smartpong.core.numbers import compact
from smartpong_tui.cells import Cells

GUTTER = 7  # columns left of the plot
DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # a braille cell's 4 x 2 dots


class Trace(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    colour: str
    kind: Literal["line", "dots", "band", "markers"] = "line"
    tag: str = ""  # written at its end, so that runs can be told apart without colour
    upper: np.ndarray | None = None  # a band lies between y and this


@dataclass
class Plot:
    traces: list[Trace] = field(default_factory=list)  # later ones cover earlier ones
    levels: Sequence[tuple[float, str]] = ()  # labelled horizontal lines
    marks: Sequence[tuple[float, str, str]] = ()  # (x, label, colour)
    span: tuple[float, float] | None = None
    log: bool = False
    cursor: float | None = None  # from 0 to 1

    def extent(self) -> tuple[float, float]:
        low, high = self.span or (0, max((float(trace.x[-1]) for trace in self.traces), default=1))
        return low, max(high, low + 1e-9)


def ticks(low: float, high: float, most: int) -> list[float]:
    rough = (high - low) / max(1, most)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def labels(values: Sequence[float]) -> list[str]:
    """With as few figures as tell them apart."""
    options = ([compact(value, figures) for value in values] for figures in range(3, 9))
    return next((texts for texts in options if len(set(texts)) == len(texts)), [compact(value) for value in values])


def _glyphs(dots: np.ndarray, ascii_only: bool) -> np.ndarray:
    """From (rows * 4, columns * 2) dots to a character code for each cell, 0 where it is empty."""
    cells = dots.reshape(len(dots) // 4, 4, -1, 2)
    if not ascii_only:
        bits = np.einsum("rycx,yx->rc", cells.astype(int), DOT_BITS)
        return np.where(bits > 0, 0x2800 + bits, 0)
    lit = cells.any(3)
    count, middle = lit.sum(1), (lit * np.arange(4)[:, None]).sum(1) / np.maximum(lit.sum(1), 1)
    return np.select([count == 0, count > 2, middle < 1, middle > 2], [0, *map(ord, "|'.")], ord("-"))


def _dots(trace: Trace, x: np.ndarray, y: np.ndarray, upper: np.ndarray, height: int, width: int) -> np.ndarray:
    """x, y and upper are in dots."""
    rows, columns = np.arange(height)[:, None], np.arange(width)
    inside = (x >= -0.5) & (x < width - 0.5)
    own = np.round(x[inside]).astype(int)
    if trace.kind == "dots":
        dots = np.zeros((height, width), bool)
        dots[np.round(y[inside]).clip(0, height - 1).astype(int), own] = True
        return dots
    drawn = (columns >= np.round(x[0])) & (columns <= np.round(x[-1]))
    if trace.kind == "band":
        within = (rows >= np.interp(columns, x, upper).round()) & (rows <= np.interp(columns, x, y).round())
        return within & drawn & ((rows + columns) % 2 == 0)
    # Each column is lit from the lowest to the highest value that the line takes in it.
    edges = np.interp(np.arange(width + 1) - 0.5, x, y)
    top, bottom = np.minimum(edges[:-1], edges[1:]), np.maximum(edges[:-1], edges[1:])
    np.minimum.at(top, own, y[inside])
    np.maximum.at(bottom, own, y[inside])
    return (rows >= top.round()) & (rows <= bottom.round()) & drawn


def _range(plot: Plot, traces: list[Trace]) -> tuple[float, float]:
    left, right = plot.extent()
    seen = [
        np.interp(trace.x.clip(left, right), trace.x, values)
        for trace in traces
        for values in (trace.y, trace.upper)
        if values is not None
    ]
    values = np.concatenate([*seen, [level for level, _ in plot.levels if not plot.span and not plot.log]])
    low, high = float(values.min()), float(values.max())
    margin = 0 if high - low > 1e-9 * max(1e-20, abs(high)) else abs(high) / 10 or 1
    return low - margin, high + margin


def _logarithmic(traces: list[Trace]) -> list[Trace]:
    positive = [(trace, trace.y > 0) for trace in traces if trace.kind != "band"]
    return [trace._replace(x=trace.x[kept], y=np.log10(trace.y[kept])) for trace, kept in positive if kept.any()]


def draw(plot: Plot, width: int, height: int, muted: str, ascii_only: bool) -> Cells:
    cells, columns, rows = Cells(width, height), width - GUTTER, height - 1
    traces = _logarithmic(plot.traces) if plot.log else plot.traces
    if columns < 4 or rows < 2 or not traces:
        cells.centre("Nothing is above 0: y leaves the log scale" if plot.traces and not traces else "", muted)
        return cells
    (left, right), (low, high) = plot.extent(), _range(plot, traces)

    def across(x: np.ndarray | float) -> np.ndarray:
        return (np.asarray(x) - left) / (right - left) * (2 * columns - 1)

    def down(y: np.ndarray | float) -> np.ndarray:
        return (high - np.asarray(y)) / (high - low) * (4 * rows - 1)

    for row in range(rows):
        cells.write(GUTTER - 1, row, "│", muted)
    levels = ticks(low, high, max(3, rows // 2 if rows < 16 else rows // 3))
    for level, text in zip(levels, labels([10**level if plot.log else level for level in levels]), strict=True):
        cells.write(0, round(float(down(level))) // 4, f"{text[: GUTTER - 1]:>{GUTTER - 1}}┤", muted)
    places, free = ticks(left, right, max(2, columns // 8)), 0
    for place, text in zip(places, labels(places), strict=True):
        start = min(GUTTER + int(across(place)) // 2 - len(text) // 2, width - len(text))
        if start >= free:
            cells.write(start, rows, text, muted)
            free = start + len(text) + 1
    lines = [(int(across(x)) // 2, "╎", colour) for x, _, colour in plot.marks if left <= x <= right]
    lines += [] if plot.cursor is None else [(round(plot.cursor * (columns - 1)), "│", muted)]
    for column, character, colour in lines:
        for row in range(rows):
            cells.write(GUTTER + column, row, character, colour)
    for level, text in plot.levels if not plot.log else ():
        if low <= level <= high:
            cells.write(GUTTER, round(float(down(level))) // 4, f" {text}".rjust(columns, "╌"), muted)

    for trace in traces:
        if trace.kind == "markers":
            continue
        upper = down(trace.y if trace.upper is None else trace.upper)
        cells.stamp(
            GUTTER,
            _glyphs(_dots(trace, across(trace.x), down(trace.y), upper, 4 * rows, 2 * columns), ascii_only),
            trace.colour,
        )
    for trace in traces:
        if trace.kind == "markers":
            for x, y in zip(trace.x, trace.y, strict=True):
                if left <= x <= right:
                    cells.write(GUTTER + int(across(x)) // 2, round(float(down(y))) // 4, "o", trace.colour)
    for trace in traces:
        if trace.tag and left <= trace.x[-1] <= right:
            column = min(int(across(trace.x[-1])) // 2 + 1, columns - 1)
            cells.write(GUTTER + column, round(float(down(trace.y[-1]))) // 4, trace.tag, trace.colour)
    free = 0
    for x, text, colour in sorted(mark for mark in plot.marks if left <= mark[0] <= right):
        if (start := min(GUTTER + int(across(x)) // 2 + 1, width - len(text))) >= free:
            cells.write(start, rows // 2, text, colour)
            free = start + len(text) + 1
    return cells
