"""The runs' curves for one metric, overlaid."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip

from smartpong.core.numbers import compact
from smartpong.core.text import plain
from smartpong.protocol.wire import Message
from smartpong_tui import plotting
from smartpong_tui.cells import Cells
from smartpong_tui.plotting import GUTTER, Plot, Trace
from smartpong_tui.widgets.base import Canvas

SCORE = ["estimate", "episode.score"]  # the prompt signal as a line, and finished episodes as dots
TAGS = "ABCDEFGHIJ"
LEGEND_ENTRY = 26  # cells


class Entry(NamedTuple):
    trace: Trace
    name: str


class Chart(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.histories: dict[str, tuple[object, Message]] = {}  # by run: what was asked, and the answer
        self.pointer: float | None = None
        self.plot = Plot()
        self.legend: list[Strip] = []
        self.drawn: object = None

    def _question(self) -> dict[str, object]:
        chart = self.state.chart
        names = SCORE if chart.metric == "score" else [chart.metric]
        return {"names": names, "width": max(20, self.size.width), "axis": chart.axis, "span": chart.span}

    async def fetch(self) -> None:
        question, charted = self._question(), self.state.charted()
        for run_id in (run["run_id"] for run in charted):
            key = (question, self.state.revisions[run_id])
            if run_id not in self.histories or self.histories[run_id][0] != key:
                answer = await self.dashboard.feed.ask("history", run=run_id, **question)
                self.histories[run_id] = key, answer | {"axis": question["axis"]}
        self.histories = {run["run_id"]: self.histories[run["run_id"]] for run in charted}
        self.show()

    @property
    def metrics(self) -> list[str]:
        return ["score", *sorted({name for _, history in self.histories.values() for name in history["names"]})]

    def _gather(self) -> tuple[Plot, list[Entry]]:
        settings, wanted = self.state.chart, self._question()
        names: list[str] = wanted["names"]  # type: ignore[assignment]
        charted = self.state.charted()
        groups: dict[object, list[tuple[Message, np.ndarray]]] = defaultdict(list)
        plot, marks = Plot(span=settings.span, log=settings.log, cursor=self.pointer), []
        for run in charted:
            history = self.histories.get(run["run_id"], (None, None))[1]
            if not history or history["axis"] != settings.axis:
                continue
            colour = self.state.colours[run["run_id"]]
            curves = [np.array(history["series"].get(name, ([], []))) for name in names]
            if run is charted[0]:
                plot.levels = history["levels"] if settings.metric in ("score", *SCORE) else ()
                plot.traces += [Trace(x, y, self.faded(colour, 0.5), "dots") for x, y in curves[1:] if len(x)]
            marks += [(x, label.removeprefix("agent."), colour) for x, label in history["marks"]]
            if curves[0].size:
                alike = settings.bands and not history["marks"]
                groups[run["recipe"] if alike else run["run_id"]].append((run, curves[0]))
        plot.marks = marks[::-1]

        entries = []
        for tag, members in zip(TAGS, groups.values(), strict=False):
            run, (x, y) = members[0]
            colour, name = self.state.colours[run["run_id"]], run["name"]
            if len(members) > 1:
                x = np.unique(np.concatenate([curve[0] for _, curve in members]))
                values = np.array([np.interp(x, xs, ys, left=np.nan, right=np.nan) for _, (xs, ys) in members])
                y, name = np.nanmean(values, 0), f"{name} x{len(members)}"
                band = Trace(x, np.nanmin(values, 0), self.faded(colour, 0.4), "band", upper=np.nanmax(values, 0))
                plot.traces.insert(0, band)
            elif settings.smoothing:
                plot.traces.insert(0, Trace(x, y, self.faded(colour, 0.3)))
            entries.append(Entry(Trace(x, y, colour, tag=tag), name))
        plot.traces += [entry.trace for entry in entries]
        if settings.smoothing:
            reach = settings.smoothing * float(np.diff(plot.extent())[0]) / 2
            entries = [Entry(t._replace(y=plotting.smooth(t.x, t.y, reach)), name) for t, name in entries]
        plot.traces[len(plot.traces) - len(entries) :] = [entry.trace for entry in reversed(entries)]
        return plot, entries

    def _place(self) -> float | None:
        left, right = self.plot.extent()
        return None if self.pointer is None else left + self.pointer * (right - left)

    def _legend(self, entries: list[Entry]) -> list[Strip]:
        across, place, segments = max(1, self.size.width // LEGEND_ENTRY), self._place(), []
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
        state, settings, run = self.state, self.state.chart, self.state.selected
        charted = [one["run_id"] for one in state.charted()]
        asked = [self.histories.get(run_id, (None,))[0] for run_id in charted]
        waiting = run and (run["status"], run["phase"])
        key = (charted, asked, waiting, dict(vars(settings)), self.pointer, self.size, self.app.theme)
        if key == self.drawn:
            return
        self.drawn = key
        self.plot, entries = self._gather()
        legend = self._legend(entries)
        cells = plotting.draw(
            self.plot, self.size.width, self.size.height - len(legend), self.muted, self.dashboard.ascii_only
        )
        if not self.plot.traces:
            cells = Cells(*self.size)
            cells.centre(self._excuse(run), self.muted)
        if legend != self.legend:
            self.legend = legend
            self.refresh()
        self.present(cells)

        what, games = settings.metric, ", ".join(dict.fromkeys(state.runs[one]["game_label"] for one in charted))
        notes = (
            ["log"] * settings.log
            + ["smoothed"] * bool(settings.smoothing)
            + ["zoomed: 0 resets"] * bool(settings.span)
        )
        self.retitle(f"{what} on {games}" if run else what)
        place = self._place()
        axis = settings.axis if place is None else f"at {compact(place)} {settings.axis}"
        dots = ["line: estimate, dots: episodes"] * (settings.metric == "score" and self.size.width > 70)
        self.retitle(" · ".join([*dots, *notes, axis]), subtitle=True)

    def _excuse(self, run: Message | None) -> str:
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
        (left, right), anchor = self.plot.extent(), 0.5 if self.pointer is None else self.pointer
        width, centre = (right - left) * factor, left + anchor * (right - left)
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
        self.dashboard.changed()

    def on_mouse_scroll_down(self) -> None:
        self.zoom(2)
        self.dashboard.changed()
