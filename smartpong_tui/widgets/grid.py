"""A table that draws only its visible rows, so that its cost does not grow with their number."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip

from smartpong.core.text import plain
from smartpong_tui.widgets.base import Panel

Cell = str | tuple[str, str]  # text, or text and a Rich style; never markup


class Column(NamedTuple):
    title: str
    width: int  # the least, if it grows
    grow: int = 0  # how many more cells it can use
    right: bool = False
    rank: int = 0  # when there is no room, the highest rank is left out first


class Grid(Panel, can_focus=True):
    COMPONENT_CLASSES = {"grid--cursor", "grid--header"}
    BINDINGS = [
        Binding("up,k", "move(-1)", "Row up", show=False),
        Binding("down,j", "move(1)", "Row down", show=False),
        Binding("pageup", "move(-10)", "Ten rows up", show=False),
        Binding("pagedown", "move(10)", "Ten rows down", show=False),
        Binding("home", "move(-1000000)", "First row", show=False),
        Binding("end", "move(1000000)", "Last row", show=False),
    ]

    cursor = top = count = 0
    lines: Sequence[Strip] = ()

    def moved(self) -> None:
        self.show()

    def action_move(self, rows: int) -> None:
        if self.count:
            self.cursor = max(0, min(self.count - 1, self.cursor + rows))
            self.moved()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and 0 < offset.y <= self.count - self.top:
            self.action_move(self.top + offset.y - 1 - self.cursor)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_focus(self) -> None:
        self.call_after_refresh(self.redraw)

    def on_blur(self) -> None:
        self.call_after_refresh(self.redraw)

    def _widths(self, columns: Sequence[Column]) -> dict[int, int]:
        widths = {place: column.width for place, column in enumerate(columns)}
        while len(widths) > 1 and sum(widths.values()) + len(widths) - 1 > self.size.width:
            del widths[max(widths, key=lambda place: (columns[place].rank, place))]
        for place in widths:
            widths[place] += max(0, min(columns[place].grow, self.size.width - sum(widths.values()) - len(widths) + 1))
        return widths

    def present(
        self, columns: Sequence[Column], count: int, row: Callable[[int], Sequence[Cell]], empty: str = ""
    ) -> None:
        height = max(1, self.size.height - 1)
        widths = self._widths(columns)
        base = self.rich_style
        self.count = count
        self.cursor = max(0, min(self.cursor, count - 1))
        self.top = max(0, min(self.top, self.cursor, count - height), self.cursor - height + 1)

        def line(cells: Sequence[Cell], style: Style) -> Strip:
            segments = []
            for place, width in widths.items():
                cell = cells[place]
                text, own = (cell, "") if isinstance(cell, str) else cell
                text = plain(text).replace("\n", " ")
                if len(text) > width:
                    text = text[: width - 1] + "…"
                elif columns[place].right:
                    text = text.rjust(width)
                segments.append(Segment(set_cell_size(text, width) + " ", style + Style.parse(own or "none")))
            return Strip(segments).adjust_cell_length(self.size.width, style)

        lines = [line([column.title for column in columns], base + self.get_component_rich_style("grid--header"))]
        cursor = base + self.get_component_rich_style("grid--cursor")
        lines += [
            line(row(at), cursor if at == self.cursor else base)
            for at in range(self.top, min(count, self.top + height))
        ]
        if not count:
            lines = [Strip([Segment(f" {text}", base)]) for text in plain(empty).splitlines()]
        old = self.lines
        self.lines = lines
        changed = [y for y in range(max(len(old), len(lines))) if old[y : y + 1] != lines[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def rows_out_of_sight(self) -> str:
        below = self.count - self.top - max(1, self.size.height - 1)
        return "  ".join(f"{arrow} {rows} more" for arrow, rows in (("↑", self.top), ("↓", below)) if rows > 0)

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else Strip([])
        return line.adjust_cell_length(self.size.width, self.rich_style)
