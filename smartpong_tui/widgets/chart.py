"""The runs' curves for one metric, overlaid."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from textual import events
from textual.strip import Strip

from smartpong.core import stats
from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunHistory, RunRow
from smartpong.protocol.requests import GetHistory
from smartpong_tui import legend, plotting
from smartpong_tui.cache import Cache
from smartpong_tui.cells import Cells
from smartpong_tui.plotting import GUTTER, Plot, Trace
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

SCORE = ["estimate", "episode.score", "eval.score"]  # training play as a line, its episodes as dots, and evaluations
NO_POINTS: tuple[list[float], list[float]] = [], []
TAGS = "ABCDEFGHIJ"
FEW_LINES = 3  # with more, the chart leaves out all but their means
SQUEEZED = 5  # times as long as the shortest run: then the x axis is logarithmic
PARAMETERS = ("agent.", "game.", "pace")


class Curve(NamedTuple):
    """Each is (2, points): x and y."""

    envelope: np.ndarray  # with every peak and trough
    means: np.ndarray  # for smoothing and for averaging over seeds


class Line(NamedTuple):
    trace: Trace
    runs: list[RunRow]  # one, or the seeds of a config


class Chart(Panel, Canvas):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.pointer: float | None = None
        self.plot = Plot()
        self.legend: list[Strip] = []
        self.is_crowded = False
        self.zoomed_axis = ""
        self.drawn: object = None

    @property
    def names(self) -> list[str]:
        return SCORE if self.state.chart.metric == "score" else [self.state.chart.metric]

    async def fetch(self) -> None:
        settings = self.state.chart
        if settings.span and self.zoomed_axis != self.state.axis():
            settings.span = None
        width = max(20, self.size.width)
        run_ids = [run["run_id"] for run in self.state.charted()]
        await self.histories.update(
            [GetHistory(run, self.names, width, self.state.axis(), settings.span) for run in run_ids]
        )
        self.show()

    @property
    def metrics(self) -> list[str]:
        """Results first, and parameters last."""
        names = {name for entry in self.histories.entries.values() for name in entry.answer["names"]}
        results = ("eval.", "estimate", "episode.", "info.")
        return [
            "score",
            *sorted(names, key=lambda name: (not name.startswith(results), name.startswith(PARAMETERS), name)),
        ]

    def _history(self, run: RunRow, axis: str) -> RunHistory | None:
        """None while the one at hand has another x axis."""
        request = self.histories.request_of(run["run_id"])
        is_current = isinstance(request, GetHistory) and request.axis == axis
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

    def _log_x_from(self, lines: list[Line], axis: str) -> float | None:
        """If the shortest run, once it has ended, would be squeezed into a corner."""
        lengths = []
        for trace, runs in lines:
            if runs[0]["parent"] or axis == "episodes":
                return None
            lengths.append(trace.x[-1] * max(1, runs[0]["steps"] / max(1, runs[0]["step"])))
        is_squeezed = lines and max(line.trace.x[-1] for line in lines) > SQUEEZED * min(lengths) > 0
        return statistics.median_low(lengths) / 50 if is_squeezed else None

    def _gather(self, axis: str) -> tuple[Plot, list[Line]]:
        settings = self.state.chart
        plot = Plot(span=settings.span, log=settings.log, cursor=self.pointer)
        marks = []
        details = []  # of the selected run
        groups: dict[str, list[tuple[RunRow, Curve]]] = defaultdict(list)  # each becomes one line
        for run in self.state.charted():
            history = self._history(run, axis)
            if not history:
                continue
            colour = self.state.colours[run["run_id"]]
            shown = self.names[0]
            if settings.metric == "score" and shown not in history["series"]:
                shown = "eval.score"  # a run that learns from a dataset has no other
            curve = Curve(
                np.array(history["series"].get(shown, NO_POINTS)), np.array(history["means"].get(shown, NO_POINTS))
            )
            if run is self.state.selected:
                plot.levels = history["levels"] if settings.metric in ("score", *SCORE) else ()
                details = self._score_points(history, colour) if settings.metric == "score" else []
            marks += [(x, label.removeprefix("agent."), colour) for x, label in history["marks"]]
            if curve.envelope.size:
                joins_its_seeds = settings.bands and not history["marks"]
                groups[run["recipe"] if joins_its_seeds else run["run_id"]].append((run, curve))
        plot.marks = marks[::-1]
        self.is_crowded = len(groups) > FEW_LINES
        plot.traces += [] if self.is_crowded else details

        lines = []
        ages = {run_id: age for age, run_id in enumerate(self.state.colours)}
        by_age = sorted(groups, key=lambda key: min(ages[run["run_id"]] for run, _ in groups[key]))
        for key, members in groups.items():
            run, curve = members[0]
            x, y = curve.means if self.is_crowded else curve.envelope
            colour = self.state.colours[run["run_id"]]
            if len(members) > 1:
                x = np.unique(np.concatenate([one.means[0] for _, one in members]))
                y, low, high = stats.band(x, [one.means for _, one in members])
                plot.traces.insert(0, Trace(x, low, self.faded(colour, 0.4), "band", upper=high))
            elif settings.smoothing:
                plot.traces.insert(0, Trace(x, y, self.faded(colour, 0.3)))
                x, y = curve.means
            lines.append(Line(Trace(x, y, colour, tag=TAGS[by_age.index(key)]), [run for run, _ in members]))
        if settings.smoothing and lines:
            left, right = settings.span or (0, max(line.trace.x[-1] for line in lines))
            reach = settings.smoothing * (right - left) / 2
            lines = [Line(trace._replace(y=stats.smooth(trace.x, trace.y, reach)), runs) for trace, runs in lines]
        plot.traces += [line.trace for line in reversed(lines)]  # the selected run's is drawn last
        plot.log_x_from = self._log_x_from(lines, axis)
        return plot, lines

    def _legend_entry(self, line: Line) -> legend.Entry:
        """With no cursor, a score is the one that the list of runs shows."""
        trace, runs = line
        place = self.plot.cursor_place(self.size.width)
        scores = [listing.shown_score(run) for run in runs]
        if place is not None:
            value = np.interp(place, trace.x, trace.y, left=np.nan, right=np.nan)
        elif self.state.chart.metric == "score" and np.isfinite(scores).all():
            value = np.mean(scores)
        else:
            value = trace.y[-1]
        label = listing.label(runs[0]) if len(runs) == 1 else f"{listing.label_of_seeds(runs[0])} x{len(runs)}"
        return legend.Entry(trace.tag, label, trace.colour, float(value), self.state.selected in runs)

    def show(self) -> None:
        run = self.state.selected
        charted = [(one["run_id"], listing.label(one), listing.shown_score(one)) for one in self.state.charted()]
        why_empty = self._why_empty(run)
        axis = self.state.axis()
        settings = dict(vars(self.state.chart))
        key = charted, self.histories.version, why_empty, axis, settings, self.pointer, self.size, self.app.theme
        if key != self.drawn:
            self.drawn = key
            self._draw(axis, why_empty)
        self._set_titles(axis)

    def _draw(self, axis: str, why_empty: list[str]) -> None:
        width, height = self.size
        self.plot, lines = self._gather(axis)
        strips = legend.lines(list(map(self._legend_entry, lines)), width, max(1, height // 3), self.rich_style)
        cells = plotting.draw(self.plot, width, height - len(strips), self.muted, self.state.options.ascii_only)
        if not self.plot.traces:
            cells = Cells(width, height)
            for row, text in enumerate(why_empty, (height - len(why_empty)) // 2):
                cells.write((width - len(text)) // 2, row, text, self.muted if text != why_empty[0] else "")
        if strips != self.legend:
            self.legend = strips
            self.refresh()
        self.present(cells)

    def _set_titles(self, axis: str) -> None:
        settings = self.state.chart
        run = self.state.selected
        self.set_title(f"{settings.metric} on {run['game_label']}" if run else settings.metric)
        place = self.plot.cursor_place(self.size.width)
        has_room = self.size.width > 70 or not (
            place is not None or settings.log or settings.smoothing or settings.span
        )
        explains = settings.metric == "score" and has_room
        is_log = bool(self.plot.log_x_from) and not settings.span
        width = self.size.width - len(", log") * is_log
        notes = []
        if hidden := len(self.state.compared()) - len(self.state.charted()):
            notes.append(f"{hidden} of other games not shown")
        elif explains and self.is_crowded:
            notes.append("training play")
        elif explains and width > 70:
            notes.append("line: training play, dots: its episodes, o: greedy evaluation")
        elif explains and width > 40:
            notes.append("line: training, o: evaluation")
        if settings.log:
            notes.append("log, above 0 only" if any((trace.y <= 0).any() for trace in self.plot.traces) else "log")
        if settings.smoothing:
            notes.append("smoothed")
        if settings.span:
            notes.append("zoomed: 0 resets")
        unit = f"{axis}, log" if is_log else axis
        notes.append(unit if place is None else f"at {compact(place)} {axis}")
        self.set_subtitle(" · ".join(notes))

    def _why_empty(self, run: RunRow | None) -> list[str]:
        if not run:
            return []
        if run["phase"] == "starting":
            return [f"Starting: {self.state.waited(run):.0f} s", "Loading torch and the game"]
        if run["phase"] == "compiling":
            heading = f"Compiling: {self.state.waited(run):.0f} s"
            return [
                heading,
                "The learner becomes machine code.",
                "Later runs of it start at once.",
            ]
        if run["step"]:
            return [
                "Too little play for a score" if self.state.chart.metric == "score" else "This run has no such metric"
            ]
        return ["Waiting for a free core" if run["status"] == Status.QUEUED else f"No points yet ({run['status']})"]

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
        centre = self.plot.cursor_place(self.size.width) or left + anchor * (right - left)
        left = max(0.0, centre - anchor * width)
        whole = factor > 1 and not left and all(trace.x[-1] <= width for trace in self.plot.traces)
        if width > 1e-3:
            self.zoomed_axis = self.state.axis()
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
