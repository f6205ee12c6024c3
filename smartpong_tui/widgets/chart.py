"""The runs' curves for one metric, overlaid."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip

from smartpong.core import stats
from smartpong.core.numbers import compact
from smartpong.core.text import plain
from smartpong.protocol.answers import RunHistory, RunRow
from smartpong.protocol.requests import GetHistory
from smartpong_tui import plotting
from smartpong_tui.cache import Cache
from smartpong_tui.cells import Cells
from smartpong_tui.plotting import GUTTER, Plot, Trace
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

SCORE = ["estimate", "episode.score", "eval.score"]  # training play as a line, its episodes as dots, and evaluations
NO_POINTS: tuple[list[float], list[float]] = [], []
TAGS = "ABCDEFGHIJ"
LEGEND_ENTRY = 26  # cells


class Curve(NamedTuple):
    """Each is (2, points): x and y."""

    envelope: np.ndarray  # with every peak and trough
    means: np.ndarray  # for smoothing and for averaging over seeds


class LegendEntry(NamedTuple):
    trace: Trace
    name: str


class Chart(Panel, Canvas):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.pointer: float | None = None
        self.plot = Plot()
        self.legend: list[Strip] = []
        self.drawn: object = None

    @property
    def names(self) -> list[str]:
        return SCORE if self.state.chart.metric == "score" else [self.state.chart.metric]

    async def fetch(self) -> None:
        settings = self.state.chart
        width = max(20, self.size.width)
        run_ids = [run["run_id"] for run in self.state.charted()]
        await self.histories.update(
            [GetHistory(run, self.names, width, settings.axis, settings.span) for run in run_ids]
        )
        self.show()

    @property
    def metrics(self) -> list[str]:
        return ["score", *sorted({name for entry in self.histories.entries.values() for name in entry.answer["names"]})]

    def _history(self, run: RunRow) -> RunHistory | None:
        """None while the one at hand has another x axis."""
        request = self.histories.request_of(run["run_id"])
        is_current = isinstance(request, GetHistory) and request.axis == self.state.chart.axis
        return self.histories.get(run["run_id"]) if is_current else None

    def _score_points(self, history: RunHistory, colour: str) -> list[Trace]:
        traces = []
        if "episode.score" in history["series"]:
            x, y = np.array(history["series"]["episode.score"])
            traces.append(Trace(x, y, self.faded(colour, 0.5), "dots"))
        if "eval.score" in history["series"]:
            x, y = np.array(history["series"]["eval.score"])
            traces.append(Trace(x, y, colour, "markers"))
        return traces

    def _gather(self) -> tuple[Plot, list[LegendEntry]]:
        settings = self.state.chart
        plot = Plot(span=settings.span, log=settings.log, cursor=self.pointer)
        marks = []
        groups: dict[str, list[tuple[RunRow, Curve]]] = defaultdict(list)  # each becomes one line
        for run in self.state.charted():
            history = self._history(run)
            if not history:
                continue
            colour = self.state.colours[run["run_id"]]
            shown = self.names[0]
            if settings.metric == "score" and shown not in history["series"]:
                shown = "eval.score"  # a run that learns from a dataset has no other
            line = Curve(
                np.array(history["series"].get(shown, NO_POINTS)), np.array(history["means"].get(shown, NO_POINTS))
            )
            if run is self.state.selected:
                plot.levels = history["levels"] if settings.metric in ("score", *SCORE) else ()
                if settings.metric == "score":
                    plot.traces += self._score_points(history, colour)
            marks += [(x, label.removeprefix("agent."), colour) for x, label in history["marks"]]
            if line.envelope.size:
                joins_its_seeds = settings.bands and not history["marks"]
                groups[run["recipe"] if joins_its_seeds else run["run_id"]].append((run, line))
        plot.marks = marks[::-1]

        entries = []
        for tag, members in zip(TAGS, groups.values(), strict=False):
            run, curve = members[0]
            x, y = curve.envelope
            colour = self.state.colours[run["run_id"]]
            name = run["name"]
            if len(members) > 1:
                x = np.unique(np.concatenate([one.means[0] for _, one in members]))
                y, low, high = stats.band(x, [one.means for _, one in members])
                name = f"{name} x{len(members)}"
                plot.traces.insert(0, Trace(x, low, self.faded(colour, 0.4), "band", upper=high))
            elif settings.smoothing:
                plot.traces.insert(0, Trace(x, y, self.faded(colour, 0.3)))
                x, y = curve.means
            entries.append(LegendEntry(Trace(x, y, colour, tag=tag), name))
        if settings.smoothing and entries:
            left, right = plot.extent()
            reach = settings.smoothing * (right - left) / 2
            for index, (trace, name) in enumerate(entries):
                entries[index] = LegendEntry(trace._replace(y=stats.smooth(trace.x, trace.y, reach)), name)
        plot.traces += [entry.trace for entry in reversed(entries)]  # the selected run's is drawn last
        return plot, entries

    def _place(self) -> float | None:
        left, right = self.plot.extent()
        return None if self.pointer is None else left + self.pointer * (right - left)

    def _legend(self, entries: list[LegendEntry]) -> list[Strip]:
        across = max(1, self.size.width // LEGEND_ENTRY)
        place = self._place()
        segments = []
        if len(entries) > across * max(1, self.size.height // 6):
            across = max(1, self.size.width // 21)
        width = min(44, self.size.width // min(across, max(1, len(entries))))
        for trace, name in entries[: across * max(1, self.size.height // 6)]:
            value = trace.y[-1] if place is None else np.interp(place, trace.x, trace.y, left=np.nan, right=np.nan)
            reading = "-" if np.isnan(value) else compact(float(value))
            label = f" {trace.tag} {plain(name)}"[: max(3, width - len(reading) - 1)]
            pair = [
                Segment(label, self.rich_style + Style(color=trace.colour)),
                Segment(f" {reading}", self.rich_style),
            ]
            segments.append(Strip(pair).adjust_cell_length(width, self.rich_style))
        return [Strip.join(segments[first : first + across]) for first in range(0, len(segments), across)]

    def show(self) -> None:
        run = self.state.selected
        charted = [one["run_id"] for one in self.state.charted()]
        waiting = run and (run["status"], run["phase"])
        key = (
            charted,
            self.histories.version,
            waiting,
            dict(vars(self.state.chart)),
            self.pointer,
            self.size,
            self.app.theme,
        )
        if key == self.drawn:
            return
        self.drawn = key
        self.plot, entries = self._gather()
        legend = self._legend(entries)
        cells = plotting.draw(
            self.plot, self.size.width, self.size.height - len(legend), self.muted, self.state.options.ascii_only
        )
        if not self.plot.traces:
            cells = Cells(*self.size)
            cells.centre(self._why_empty(run), self.muted)
        if legend != self.legend:
            self.legend = legend
            self.refresh()
        self.present(cells)
        self._set_titles()

    def _set_titles(self) -> None:
        settings = self.state.chart
        games = ", ".join(dict.fromkeys(run["game_label"] for run in self.state.charted()))
        self.set_title(f"{settings.metric} on {games}" if games else settings.metric)
        notes = []
        if settings.metric == "score" and self.size.width > 70:
            notes.append("line: training play, dots: its episodes, o: greedy evaluation")
        elif settings.metric == "score" and self.size.width > 40 and not (settings.smoothing or settings.span):
            notes.append("line: training, o: evaluation")
        if settings.log:
            notes.append("log")
        if settings.smoothing:
            notes.append("smoothed")
        if settings.span:
            notes.append("zoomed: 0 resets")
        place = self._place()
        notes.append(settings.axis if place is None else f"at {compact(place)} {settings.axis}")
        self.set_subtitle(" · ".join(notes))

    def _why_empty(self, run: RunRow | None) -> str:
        if run and run["phase"] in ("starting", "compiling"):
            return "Compiling: under a minute, once" if run["phase"] == "compiling" else "Starting"
        if run and run["step"]:
            return (
                "Too little play for a score" if self.state.chart.metric == "score" else "This run has no such metric"
            )
        return f"No points yet ({run['status']})" if run else ""

    def render_line(self, y: int) -> Strip:
        if 0 <= y - self.cells.height < len(self.legend):
            return self.legend[y - self.cells.height].adjust_cell_length(self.size.width, self.rich_style)
        return super().render_line(y)

    def point(self, columns: int) -> None:
        step = columns / max(1, min(50, self.size.width - GUTTER - 1))
        self.pointer = 1.0 if self.pointer is None else min(1.0, max(0.0, self.pointer + step))

    def zoom(self, factor: float) -> None:
        left, right = self.plot.extent()
        anchor = 0.5 if self.pointer is None else self.pointer
        width = (right - left) * factor
        centre = left + anchor * (right - left)
        left = max(0.0, centre - anchor * width)
        whole = factor > 1 and not left and all(trace.x[-1] <= width for trace in self.plot.traces)
        if width > 1e-3:
            self.state.chart.span = None if whole else (left, left + width)

    def reset(self) -> None:
        self.state.chart.span = self.pointer = None

    def on_mouse_move(self, event: events.MouseMove) -> None:
        offset = event.get_content_offset(self)
        inside = offset and offset.x >= GUTTER
        self.pointer = (offset.x - GUTTER) / max(1, self.size.width - GUTTER - 1) if offset and inside else None
        self.show()

    def on_leave(self) -> None:
        self.pointer = None
        self.show()

    def on_mouse_scroll_up(self) -> None:
        self.zoom(0.5)
        self.state.changed()

    def on_mouse_scroll_down(self) -> None:
        self.zoom(2)
        self.state.changed()
