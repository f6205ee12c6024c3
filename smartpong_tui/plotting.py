"""Line charts as lines of text, rasterised with numpy into braille or ASCII."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from smartpong_tui import axes
from smartpong_tui.axes import Scale
from smartpong_tui.cells import Cells

GUTTER = 7  # columns left of the plot
X_GAP = 7  # the least columns between ticks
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
    log_x_from: float | None = None  # where a logarithmic x axis starts
    cursor: float | None = None  # from 0 to 1

    def extent(self) -> tuple[float, float]:
        last = max((float(trace.x[-1]) for trace in self.traces), default=1)
        low, high = self.span or (self.log_x_from or 0, last)
        return low, max(high, low * 1.001, low + 1e-9)

    def x_scale(self, width: int) -> Scale:
        """In a chart of this width."""
        return axes.fit(*self.extent(), max(2, width - GUTTER), X_GAP, log=bool(self.log_x_from and not self.span))

    def cursor_column(self, width: int) -> int | None:
        last = min(width - GUTTER - 1, round(float(self.x_scale(width).cell(self.extent()[1]))))
        return None if self.cursor is None else round(self.cursor * last)

    def cursor_place(self, width: int) -> float | None:
        column = self.cursor_column(width)
        return None if column is None else min(self.x_scale(width).value(column), self.extent()[1])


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
    return (low / 2, high * 2) if plot.log and margin else (low - margin, high + margin)


def _above_zero(traces: list[Trace]) -> list[Trace]:
    positive = [(trace, trace.y > 0) for trace in traces if trace.kind != "band"]
    return [trace._replace(x=trace.x[kept], y=trace.y[kept]) for trace, kept in positive if kept.any()]


def _draw_axes(cells: Cells, across: Scale, up: Scale, muted: str) -> None:
    rows = cells.height - 1
    for row in range(rows):
        cells.write(GUTTER - 1, row, "│", muted)
    for (cell, _), text in zip(up.ticks, axes.labels([value for _, value in up.ticks]), strict=True):
        cells.write(0, rows - 1 - cell, f"{text[: GUTTER - 1]:>{GUTTER - 1}}┤", muted)
    free = 0
    for (cell, _), text in zip(across.ticks, axes.labels([value for _, value in across.ticks]), strict=True):
        start = GUTTER + cell - len(text) // 2
        if free <= start <= cells.width - len(text):
            cells.write(start, rows, text, muted)
            free = start + len(text) + 1


def _draw_lines(cells: Cells, traces: list[Trace], across: Scale, up: Scale, ascii_only: bool) -> None:
    """Where lines share a cell, it has the dots of all, in the colour of the last."""
    height, width = 4 * (cells.height - 1), 2 * (cells.width - GUTTER)
    of_lines = np.zeros((height, width), bool)
    for trace in traces:
        y, upper = (
            height - 2.5 - 4 * up.cell(values)
            for values in (trace.y, trace.upper if trace.upper is not None else trace.y)
        )
        dots = _dots(trace, 2 * across.cell(trace.x) + 0.5, y, upper, height, width)
        glyphs = _glyphs(dots, ascii_only)
        if trace.tag and not ascii_only:
            of_lines |= dots
            glyphs = np.where(glyphs > 0, _glyphs(of_lines, ascii_only), 0)
        cells.stamp(GUTTER, glyphs, trace.colour)


def draw(plot: Plot, width: int, height: int, muted: str, ascii_only: bool) -> Cells:
    cells, columns, rows = Cells(width, height), width - GUTTER, height - 1
    traces = _above_zero(plot.traces) if plot.log else plot.traces
    if columns < 4 or rows < 2 or not traces:
        cells.centre("Nothing is above 0: y leaves the log scale" if plot.traces and not traces else "", muted)
        return cells
    left, right = plot.extent()
    across = plot.x_scale(width)
    up = axes.fit(*_range(plot, traces), rows, 2 if rows < 16 else 3, plot.log)

    def column_of(x: float) -> int:
        return GUTTER + min(columns - 1, round(float(across.cell(x))))

    def row_of(y: float) -> int:
        return rows - 1 - round(float(up.cell(y)))

    _draw_axes(cells, across, up, muted)
    marks = sorted(mark for mark in plot.marks if left <= mark[0] <= right)
    lines = [(column_of(x), "╎", colour) for x, _, colour in marks]
    if (cursor := plot.cursor_column(width)) is not None:
        lines.append((GUTTER + cursor, "│", muted))
    for column, character, colour in lines:
        for row in range(rows):
            cells.write(column, row, character, colour)
    levels = [(row_of(level), text) for level, text in plot.levels if not plot.log and 0 <= row_of(level) < rows]
    for row, _ in levels:
        cells.write(GUTTER, row, "╌" * columns, muted)

    _draw_lines(cells, [trace for trace in traces if trace.kind != "markers"], across, up, ascii_only)
    for row, text in levels:  # at the right-most place that no line crosses
        line = "".join(map(chr, cells.grid[row, :, 0]))
        if (start := line.rfind("╌" * (len(text) + 1))) >= 0:
            cells.write(start, row, f" {text}", muted)
    for trace in traces:
        for x, y in zip(trace.x, trace.y, strict=True) if trace.kind == "markers" else ():
            if left <= x <= right:
                cells.write(column_of(x), row_of(y), "o", trace.colour)
    for trace in traces:
        if trace.tag and left <= trace.x[-1] <= right:
            cells.write(min(column_of(trace.x[-1]) + 1, width - 1), row_of(trace.y[-1]), trace.tag, trace.colour)
    free = 0
    for x, text, colour in marks:
        if (start := min(column_of(x) + 1, width - len(text))) >= free:
            cells.write(start, rows // 2, text, colour)
            free = start + len(text) + 1
    return cells
