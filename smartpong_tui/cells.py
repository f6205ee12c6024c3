"""A grid of coloured characters, which charts and replays draw into."""

import functools
from itertools import pairwise

import numpy as np
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

UNSET = -1


@functools.lru_cache(4096)
def colour_code(colour: str) -> int:
    return int(colour[1:7], 16) if colour else UNSET


@functools.lru_cache(4096)
def _style(foreground: int, background: int, base: Style) -> Style:
    colours = (None if code == UNSET else f"#{code:06x}" for code in (foreground, background))
    return base + Style(**dict(zip(("color", "bgcolor"), colours, strict=True)))  # type: ignore[arg-type]


class Cells:
    """Holds only characters one cell wide, so users' text goes elsewhere."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = max(0, width), max(0, height)
        self.grid = np.full((self.height, self.width, 3), UNSET, np.int32)  # character, foreground, background
        self.grid[..., 0] = ord(" ")

    def write(self, x: int, y: int, text: str, colour: str = "") -> None:
        x = max(0, x)
        text = text[: max(0, self.width - x)]
        if 0 <= y < self.height and text:
            self.grid[y, x : x + len(text), 0] = list(map(ord, text))
            self.grid[y, x : x + len(text), 1] = colour_code(colour)

    def centre(self, text: str, colour: str) -> None:
        self.write((self.width - len(text)) // 2, self.height // 2, text, colour)

    def stamp(self, x: int, characters: np.ndarray, colour: str) -> None:
        """Lays (rows, columns) character codes over the top rows from column x. 0 lets what is below show."""
        area = self.grid[: len(characters), x : x + characters.shape[1]]
        area[characters > 0, 0] = characters[characters > 0]
        area[characters > 0, 1] = colour_code(colour)

    def paste(self, x: int, y: int, other: "Cells") -> None:
        area = self.grid[y : y + other.height, x : x + other.width]
        area[...] = other.grid[: area.shape[0], : area.shape[1]]

    def widened(self, width: int) -> "Cells":
        cells = Cells(width, self.height)
        cells.paste(0, 0, self)
        return cells

    def strip(self, y: int, base: Style) -> Strip:
        if y >= self.height or not self.width:
            return Strip([])
        row = self.grid[y]
        text = row[:, 0].astype("<u4").tobytes().decode("utf-32-le")
        cuts = [0, *(np.flatnonzero((row[1:, 1:] != row[:-1, 1:]).any(1)) + 1).tolist(), self.width]
        colours = row[cuts[:-1], 1:].tolist()
        pieces = zip(pairwise(cuts), colours, strict=True)
        return Strip([Segment(text[start:end], _style(*pair, base)) for (start, end), pair in pieces], self.width)
