"""A chart's legend."""

import math
from collections import Counter
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from smartpong.core.numbers import compact
from smartpong.core.text import plain
from smartpong.protocol.listing import shortened


class Entry(NamedTuple):
    tag: str
    label: str
    colour: str
    value: float  # NaN if it has none
    is_selected: bool


def _without_common_start(labels: list[str]) -> list[str]:
    """`pong-ppo` and `pong-dqn` become `ppo` and `dqn`."""
    starts = Counter(label.partition("-")[0] + "-" for label in labels if "-" in label.partition(" ")[0])
    start, count = starts.most_common(1)[0] if starts else ("", 0)
    return [label.removeprefix(start) or label for label in labels] if count > 1 else labels


def lines(entries: list[Entry], width: int, most_rows: int, base: Style) -> list[Strip]:
    """Every entry, the highest value first."""
    if not entries:
        return []
    entries = sorted(entries, key=lambda entry: math.inf if math.isnan(entry.value) else -entry.value)
    readings = ["-" if math.isnan(entry.value) else compact(entry.value) for entry in entries]
    labels = [plain(entry.label) for entry in entries]

    def laid_out(labels: list[str], in_columns: bool) -> list[Strip]:
        strips = []
        for entry, label, reading in zip(entries, labels, readings, strict=True):
            name = Segment(f" {entry.tag} {label}", base + Style(color=entry.colour, bold=entry.is_selected))
            strips.append(Strip([name, Segment(f" {reading} ", base)]))
        widest = max(strip.cell_length for strip in strips)
        rows: list[Strip] = []
        for strip in strips:
            strip = strip.adjust_cell_length(widest, base) if in_columns else strip
            if rows and rows[-1].cell_length + strip.cell_length <= width + 1:
                rows[-1] = Strip.join([rows[-1], strip])
            else:
                rows.append(strip)
        return rows

    def fits(rows: list[Strip]) -> bool:
        return len(rows) <= most_rows and all(row.cell_length <= width + 1 for row in rows)

    short = _without_common_start(labels)
    for rows in (laid_out(labels, True), laid_out(short, True)):
        if fits(rows):
            return rows
    for longest in range(min(width, max(map(len, short))), 2, -1):
        if fits(rows := laid_out([shortened(label, longest) for label in short], False)):
            break
    return rows[:most_rows]
