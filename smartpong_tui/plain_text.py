"""The last step before an ASCII terminal: whatever else Textual draws becomes its nearest ASCII character."""

import functools
import unicodedata

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

LIKENESSES = {
    "-": "─━╌╍▔▁▂▃▄▅▆▇▀",
    "|": "│┃▏▕▎▊▐▌▍▋▉",
    "#": "█",
    "^": "↑▲",
    "v": "↓▼",
    "<": "←",
    ">": "→▶⏎",
    ".": "…·",
}
NEAREST = {character: plain for plain, characters in LIKENESSES.items() for character in characters}


@functools.cache
def _plain(character: str) -> str:
    if character in NEAREST:
        return NEAREST[character]
    if "\u2500" <= character <= "\u257f":
        return "+"
    letter = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return (letter or "?").ljust(2, "?")[: cell_len(character)]


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [one if one.text.isascii() else one._replace(text="".join(map(_plain, one.text))) for one in segments]
