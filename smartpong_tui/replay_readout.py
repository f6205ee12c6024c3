"""Under a replay: the place in it, the agent's value estimate so far, and what it makes of each action."""

import numpy as np

from smartpong.core.numbers import compact
from smartpong_tui import bars
from smartpong_tui.cells import Cells
from smartpong_tui.clip import Clip

OUTPUT_WIDTH = 19
VALUE_LABEL = 12  # cells
TALL = 24  # rows of the panel, from which the value gets two


def _scrubber(clip: Clip, width: int, colour: str, muted: str, ascii_only: bool) -> Cells:
    cells = Cells(width, 1)
    done = round(clip.position / max(1, len(clip.frames) - 1) * (width - 1))
    cells.write(0, 0, "─" * width, muted)
    cells.write(0, 0, "━" * done + ("o" if ascii_only else "╸"), colour)
    return cells


def _values(clip: Clip, width: int, height: int, colour: str, ascii_only: bool) -> Cells:
    """Empty for an agent that has no critic and no Q values."""
    values = clip.values
    if not values.any() or height < 8:
        return Cells(width, 0)
    cells = Cells(width, 1 + (height >= TALL))
    so_far = values[: int(clip.position) + 1]
    fractions = (so_far - values.min()) / (np.ptp(values) or 1)
    cells.paste(VALUE_LABEL, 0, bars.draw(fractions, width - VALUE_LABEL, cells.height, colour, ascii_only))
    now = so_far[-1]
    cells.write(0, cells.height - 1, f"value {now:5.2f}" if abs(now) < 10 else f"value {compact(now):>5}")
    return cells


def _outputs(clip: Clip, width: int, height: int, colour: str, muted: str, ascii_only: bool) -> Cells:
    """A bar for each action. Where rows are scarce, each is one character."""
    names = clip.replay["actions"]
    frame = clip.frame
    legal = [value for value in frame.outputs if value is not None]
    low, high = (min(legal), max(legal)) if clip.replay["outputs"] == "Q" else (0, 1)
    fractions = [0 if value is None else (value - low) / (high - low or 1) for value in frame.outputs]
    readings = ["    -" if value is None else f"{value:5.2f}" for value in frame.outputs]
    across = max(1, min(3, width // OUTPUT_WIDTH))
    rows = -(-len(names) // across)
    if rows > height // 6:
        cells = bars.draw(np.array(fractions), len(names), 1, muted, ascii_only).widened(width)
        cells.paste(frame.action, 0, bars.draw(np.array([fractions[frame.action]]), 1, 1, colour, ascii_only))
        cells.write(len(names) + 1, 0, f"{names[frame.action]} {readings[frame.action].strip()}", colour)
        return cells
    cells = Cells(width, rows)
    size = width // across
    for action, (name, reading, fraction) in enumerate(zip(names, readings, fractions, strict=True)):
        bar = ("#" if ascii_only else "■") * round(fraction * max(0, size - OUTPUT_WIDTH + 1))
        text = f"{'>' if action == frame.action else ' '}{name[:9]:9} {reading} {bar}"
        cells.write(action // rows * size, action % rows, text[:size], colour if action == frame.action else muted)
    return cells


def draw(clip: Clip, width: int, height: int, colour: str, muted: str, ascii_only: bool) -> Cells:
    """`height` is the whole panel's."""
    parts = [
        _scrubber(clip, width, colour, muted, ascii_only),
        _values(clip, width, height, colour, ascii_only),
        _outputs(clip, width, height, colour, muted, ascii_only),
    ]
    cells = Cells(width, sum(part.height for part in parts))
    row = 0
    for part in parts:
        cells.paste(0, row, part)
        row += part.height
    return cells
