"""What the widgets share."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np
from textual.color import Color
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from smartpong_tui.cells import Cells

if TYPE_CHECKING:
    from smartpong_tui.app import Dashboard
    from smartpong_tui.state import State


class Panel(Widget):
    """A part of a view that shows some of the shared state."""

    titles: dict[str, str] = {}

    @property
    def dashboard(self) -> Dashboard:
        return cast("Dashboard", self.app)

    @property
    def state(self) -> State:
        return self.dashboard.state

    def show(self) -> None:
        """Redraws from what is known. It runs after every key, so it must be quick."""

    async def fetch(self) -> None:
        """Asks for whatever is out of date, and shows it."""

    def retitle(self, text: str, *, subtitle: bool = False) -> None:
        """Setting a border's title repaints the whole widget, so it is set only when it changes."""
        attribute = "border_subtitle" if subtitle else "border_title"
        if self.titles.get(attribute) != text:
            self.titles = self.titles | {attribute: text}
            setattr(self, attribute, Content(text))

    def faded(self, colour: str, strength: float) -> str:
        return self.background_colors[1].blend(Color.parse(colour), strength).hex6

    @property
    def muted(self) -> str:
        return self.background_colors[1].blend(self.colors[3], 0.55).hex6


class Canvas(Panel):
    """Shows `Cells`, and repaints only those that changed."""

    cells = Cells(0, 0)

    def present(self, cells: Cells) -> None:
        old, self.cells = self.cells, cells
        if old.grid.shape != cells.grid.shape:
            self.refresh()
            return
        changed = (old.grid != cells.grid).any(2)
        regions = []
        for y in np.flatnonzero(changed.any(1)).tolist():
            columns = np.flatnonzero(changed[y])
            regions.append(Region(int(columns[0]), y, int(columns[-1] - columns[0]) + 1, 1))
        if regions:
            self.refresh(*regions)

    def render_line(self, y: int) -> Strip:
        return self.cells.strip(y, self.rich_style)

    def on_resize(self) -> None:
        self.show()
