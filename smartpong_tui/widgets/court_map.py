"""The court, coloured by what a checkpoint would do, or expects, with the ball at each place."""

import time

import numpy as np

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.protocol import listing
from smartpong.protocol.answers import CourtMaps, MapLayer, RunRow
from smartpong.protocol.requests import GetMaps
from smartpong_tui import court
from smartpong_tui.cells import UNSET, Cells, colour_code
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

# From the 256-colour cube. Blue is up and orange is down, and fire is the brighter of each.
ACTION_COLOURS = {
    "stay": "#4e4e4e",
    "fire": "#9e9e9e",
    "up": "#005faf",
    "up+fire": "#00afff",
    "down": "#af5f00",
    "down+fire": "#ffaf00",
}
VALUE_COLOURS = ("#5f005f", "#5f5f87", "#5f87af", "#00afaf", "#5fd787", "#afd75f", "#ffff5f")
VALUE_PERCENTILES = 3, 10, 25, 45, 65, 85  # between the colours. A few lost places would flatten an even scale
VALUE_MARKS = " .:-+*#"
LEGEND_WIDTH = 20
FILM_SECONDS = 0.4  # that a checkpoint is shown for
REFRESH_SECONDS = 10  # while the run trains


def _has_map(run: RunRow) -> bool:
    return run["two_sided"] and run["game"] != "classic"


class CourtMap(Panel, Canvas):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.run_id: str | None = None
        self.maps: CourtMaps | None = None
        self.trouble = ""
        self.asked_at: float | None = None  # while an answer is awaited
        self.made = -1, 0.0  # the run's step, and the time, of the last request
        self.place: int | None = None  # among the checkpoints. None is the latest
        self.shows_value = False
        self.direction = 0
        self.playing = False

    def on_mount(self) -> None:
        self.timer = self.set_interval(FILM_SECONDS, self._tick, pause=True)

    async def fetch(self) -> None:
        run = self.state.selected
        if self.state.selected_id != self.run_id:
            self.run_id = self.state.selected_id
            self.maps = self.asked_at = self.place = None
            self.made = -1, 0.0
            self.trouble = ""
        if run and run["step"] and _has_map(run):
            step, at = self.made
            if self.asked_at is None and step != run["step"] and time.monotonic() - at > REFRESH_SECONDS:
                self.asked_at = time.monotonic()
                self.made = run["step"], self.asked_at
            if self.asked_at is not None:
                await self._ask(run)
        self.show()

    async def _ask(self, run: RunRow) -> None:
        try:
            maps = (await self.state.feed.ask(GetMaps(run["run_id"], self.made[0]))).get("maps")
        except SmartPongError as error:
            self.trouble = str(error)
            self.asked_at = None
            return
        if maps:
            self.maps = maps
            self.trouble = ""
            self.asked_at = None

    def _why_empty(self, run: RunRow | None) -> str:
        if run and not _has_map(run):
            return "Only a run of Atari Pong has a map"
        if self.asked_at is not None:
            return f"Asking each checkpoint what it would do: {time.monotonic() - self.asked_at:.0f} s"
        return self.trouble or ("No checkpoint yet" if run else "")

    def _categories(
        self, maps: CourtMaps, layer: MapLayer, direction: str
    ) -> tuple[np.ndarray, list[tuple[str, str, str]]]:
        """Each place's class, and each class's colour, mark and label. All checkpoints share the scale of values."""
        if not self.shows_value:
            classes = [(ACTION_COLOURS[name], listing.ACTION_MARKS[name], name) for name in maps["actions"]]
            return np.array(layer["actions"]), classes
        later = [one[direction]["values"] for one in maps["layers"][len(maps["steps"]) // 2 :]]
        edges = np.percentile(later, VALUE_PERCENTILES)
        names = [f"below {edges[0]:.2f}", *(f"from {edge:.2f}" for edge in edges)]
        classes = list(zip(VALUE_COLOURS, VALUE_MARKS, names, strict=True))
        return np.digitize(layer["values"], edges), classes

    def _draw(self, maps: CourtMaps, place: int, direction: str) -> Cells:
        width, height = self.size
        cells = Cells(width, height)
        layer = maps["layers"][place][direction]
        if self.shows_value and not any(np.any(one[direction]["values"]) for one in maps["layers"]):
            cells.centre("It has no values to show", self.muted)
            return cells
        grid, classes = self._categories(maps, layer, direction)
        columns = max(1, min(width - LEGEND_WIDTH - 4, 4 * height))
        left = max(0, (width - columns - LEGEND_WIDTH) // 2)
        scaled = grid[
            np.arange(2 * height)[:, None] * len(grid) // (2 * height), np.arange(columns) * grid.shape[1] // columns
        ]
        colours = np.array([colour_code(colour) for colour, _, _ in classes])[scaled]
        is_plain = self.state.options.ascii_only or self.app.no_color
        area = cells.grid[:, left : left + columns]
        if is_plain:
            marks = np.array([ord(mark) for _, mark, _ in classes])[scaled[::2]]
            area[...] = np.stack([marks, colours[::2], np.full_like(marks, UNSET)], -1)
        else:
            area[...] = np.stack([np.full_like(colours[::2], ord("▀")), colours[::2], colours[1::2]], -1)
        top, bottom = (round(fraction * height) for fraction in maps["paddle"])
        for row in range(top, max(top + 1, bottom)):
            cells.write(left + columns + 1, row, "#" if is_plain else "█", court.SIDE_COLOURS[1])

        x = left + columns + 4
        cells.write(x, 0, "It expects" if self.shows_value else "It would press")
        for row, (colour, mark, name) in enumerate(classes[::-1] if self.shows_value else classes, 1):
            cells.write(x, row, mark * 2 if is_plain else "██", colour)
            cells.write(x + 3, row, name)
        for row, text in enumerate(
            ["with the ball", f"there, {direction}", "and coming at", "its paddle"], len(classes) + 2
        ):
            cells.write(x, row, text, self.muted)
        return cells

    def show(self) -> None:
        run = self.state.selected
        maps = self.maps if self.state.selected_id == self.run_id else None
        if not (run and maps and self.size.area):
            cells = Cells(*self.size)
            cells.centre(self._why_empty(run).encode("ascii", "replace").decode(), self.muted)
            self.set_title("Map")
            self.set_subtitle("")
            self.present(cells)
            return
        last = len(maps["steps"]) - 1
        place = last if self.place is None else min(self.place, last)
        directions = list(maps["layers"][place])
        self.present(self._draw(maps, place, directions[self.direction % len(directions)]))
        self.set_title(f"{listing.label(run)} at step {compact(maps['steps'][place])}")
        self.set_subtitle(f"checkpoint {place + 1} of {last + 1}")

    def travel(self, direction: int) -> None:
        if self.maps:
            last = len(self.maps["steps"]) - 1
            place = max(0, (last if self.place is None else self.place) + direction)
            self.place = place if place < last else None

    def toggle(self) -> None:
        """Goes through the checkpoints, from the first if it shows the latest."""
        self.playing = not self.playing
        if self.playing:
            self.place = self.place or 0
            self.timer.resume()

    def _tick(self) -> None:
        if self.playing:
            self.travel(1)
            self.show()
        if not self.playing or self.place is None:
            self.playing = False
            self.timer.pause()

    def switch(self) -> None:
        self.shows_value = not self.shows_value

    def turn(self) -> None:
        self.direction += 1
