"""A game of two paddles and a ball, drawn in characters, which read at any size and with any colours."""

from collections.abc import Sequence
from typing import NamedTuple

from smartpong.core.playable import Players
from smartpong.core.scene import Box, Scene
from smartpong_tui.cells import Cells

SIDE_COLOURS = "#ff8700", "#5faf5f"
MOST_STRETCH = 1.6  # a small panel is filled, though that makes the court wider than it is
LEAST_WIDTH = 30  # for the players' names
MAX_TRAIL = 0.3  # of the court's width: a ball that was further away has been served anew


class Style(NamedTuple):
    muted: str
    ascii_only: bool


def _walls(scene: Scene) -> tuple[float, float]:
    """The top and the bottom of the room between them."""
    walls = [box for box in scene.boxes if box.width >= scene.width]
    if len(walls) != 2:
        return 0, scene.height
    return walls[0].y + walls[0].height, walls[1].y


def is_court(scene: Scene) -> bool:
    """A real screen's picture has no boxes."""
    return len(scene.boxes) >= 3 and len(scene.labels) == 2


def fit(scene: Scene, width: int, height: int) -> tuple[int, int]:
    """In cells, with a row for the players and one for each wall. A cell is about twice as high as wide."""
    top, bottom = _walls(scene)
    aspect = scene.aspect * scene.height / (bottom - top)
    rows = max(1, min(height - 3, round(MOST_STRETCH * width / aspect / 2)))
    return max(1, min(width, max(LEAST_WIDTH, round(MOST_STRETCH * 2 * rows * aspect)))), rows + 3


def _draw_players(cells: Cells, scene: Scene, players: Players) -> None:
    room = max(1, cells.width // 2 - 5)
    left, right = (name.encode("ascii", "replace").decode()[:room] for name in (players.left, players.right))
    middle = cells.width // 2
    text = f"{left} {scene.labels[0].text:>2}"
    cells.write(middle - 1 - len(text), 0, text, SIDE_COLOURS[0])
    cells.write(middle + 2, 0, f"{scene.labels[1].text:<2} {right}", SIDE_COLOURS[1])


def _draw_paddle(cells: Cells, column: int, middle: float, halves: int, colour: str, ascii_only: bool) -> int:
    """`middle` is in rows of the court. The paddle is always whole, though the game hides it behind a wall.

    Returns the row of its middle.
    """
    rows = cells.height - 3
    if ascii_only:
        halves += halves % 2
    first = max(0, min(2 * rows - halves, round(2 * middle - halves / 2)))
    if ascii_only:
        first -= first % 2
    for row in range(first // 2, (first + halves + 1) // 2):
        has_upper, has_lower = 2 * row >= first, 2 * row + 1 < first + halves
        mark = "█" if has_upper and has_lower else "▀" if has_upper else "▄"
        cells.write(column, 2 + row, ("#" if ascii_only else mark) * max(1, cells.width // 45), colour)
    return 2 + (first + halves // 2) // 2


def draw(scene: Scene, earlier: Sequence[Scene], players: Players, width: int, height: int, style: Style) -> Cells:
    """The ball leaves a trail through the `earlier` scenes."""
    cells = Cells(width, height)
    rows = height - 3
    top, bottom = _walls(scene)

    def place(box: Box) -> tuple[int, float]:
        column = int((box.x + box.width / 2) / scene.width * width)
        return max(0, min(width - 1, column)), (box.y + box.height / 2 - top) / (bottom - top) * rows

    def mark(box: Box, character: str, colour: str) -> None:
        column, row = place(box)
        cells.write(column, 2 + max(0, min(rows - 1, int(row))), character, colour)

    _draw_players(cells, scene, players)
    cells.write(0, 1, ("-" if style.ascii_only else "▁") * width, style.muted)
    cells.write(0, height - 1, ("-" if style.ascii_only else "▔") * width, style.muted)
    for row in range(rows):
        cells.write(width // 2, 2 + row, ":" if style.ascii_only else "╎", style.muted)

    *paddles, ball = scene.boxes[-3:]
    for old in (one.boxes[-1] for one in earlier):
        if ball.height and old.height and old.x >= 0 and abs(old.x - ball.x) < MAX_TRAIL * scene.width:
            mark(old, "." if style.ascii_only else "·", "")
    whole = max(*(paddle.height for paddle in paddles), (bottom - top) / 10)
    halves = max(2, round(2 * rows * whole / (bottom - top)))
    for side, paddle in enumerate(paddles):
        column, middle = place(paddle)
        row = _draw_paddle(cells, column, middle, halves, SIDE_COLOURS[side], style.ascii_only)
        if players.yours == side:
            cells.write(
                column - 5 if side == 0 else column + 3, row, "you>" if side == 0 else "<you", SIDE_COLOURS[side]
            )
    if ball.height and ball.x >= 0:
        mark(ball, "O" if style.ascii_only else "●", "")
    return cells
