"""What the widgets share."""

import contextlib

import numpy as np
from textual.app import App, ScreenStackError
from textual.color import Color
from textual.content import Content
from textual.css.query import NoMatches
from textual.dom import NoScreen
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from smartpong.core.errors import SmartPongError
from smartpong_tui.cells import Cells
from smartpong_tui.state import State

CLOSED = NoScreen, NoMatches, ScreenStackError  # what Textual raises about a widget that is being taken down


class ViewChosen(Message):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


def show_error(app: App[None], error: SmartPongError) -> None:
    app.notify(str(error), severity="error", markup=False, timeout=10)


class Panel(Widget):
    """A part of a view that shows some of the shared state."""

    shows_when_empty = False  # whether it is kept up to date while it has no area

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.titles = {"title": "", "subtitle": ""}

    def show(self) -> None:
        """Redraws from what is known. It runs after every key, so it must be quick."""

    async def fetch(self) -> None:
        """Brings its `Cache` up to date, and shows the result."""

    def redraw(self) -> None:
        """For callers that cannot know whether its screen has been closed meanwhile."""
        if self.is_attached:
            with contextlib.suppress(*CLOSED):
                self.show()

    async def catch_up(self) -> None:
        if not self.is_attached:
            return
        self.redraw()
        try:
            # Runs can vanish, and daemons stop, between a question and its answer. The next poll shows it.
            with contextlib.suppress(SmartPongError, OSError, *CLOSED):
                await self.fetch()
        except KeyError:
            if self.is_attached:  # else it was closed while it waited, and has lost its styles
                raise

    def on_resize(self) -> None:
        self.redraw()

    def set_title(self, text: str) -> None:
        """Setting a border's title repaints the whole widget, so it is set only when it changes."""
        if self.titles["title"] != text:
            self.titles["title"] = text
            self.border_title = Content(text)

    def set_subtitle(self, text: str) -> None:
        if self.titles["subtitle"] != text:
            self.titles["subtitle"] = text
            self.border_subtitle = Content(text)

    def faded(self, colour: str, strength: float) -> str:
        return self.background_colors[1].blend(Color.parse(colour), strength).hex6

    @property
    def muted(self) -> str:
        return self.background_colors[1].blend(self.colors[3], 0.55).hex6


class Canvas(Widget):
    """Shows `Cells`, and repaints only those that changed."""

    cells = Cells(0, 0)

    def present(self, cells: Cells) -> None:
        old = self.cells
        self.cells = cells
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
