"""Values as bars, side by side."""

import numpy as np

from smartpong_tui.cells import Cells

EIGHTHS = " ▁▂▃▄▅▆▇█"
ASCII_EIGHTHS = " __--==##"


def draw(fractions: np.ndarray, width: int, height: int, colour: str, ascii_only: bool) -> Cells:
    """The last `width` of `fractions`, which are from 0 to 1, with the newest at the right. Even 0 shows."""
    cells = Cells(width, height)
    if not (cells.width and cells.height and len(fractions)):
        return cells
    eighths = np.maximum(1, np.round(fractions[-width:] * 8 * height)).astype(int)
    filled = (eighths - 8 * np.arange(height)[::-1, None]).clip(0, 8)
    codes = np.array([0, *map(ord, (ASCII_EIGHTHS if ascii_only else EIGHTHS)[1:])])
    cells.stamp(width - len(eighths), codes[filled], colour)
    return cells
