"""Every metric of the selected run, each in a small chart."""

import numpy as np

from smartpong.core import stats
from smartpong.core.numbers import compact
from smartpong.protocol import listing
from smartpong.protocol.answers import RunHistory
from smartpong.protocol.requests import GetHistory
from smartpong_tui import plotting
from smartpong_tui.cache import Cache
from smartpong_tui.cells import Cells
from smartpong_tui.plotting import Plot, Trace
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

TILE_WIDTH, TILE_HEIGHT = 26, 6  # the least
FIRST = (
    "eval.score",
    "estimate",
    "episode.score",
    "value_loss",
    "policy_loss",
    "entropy",
    "mean_q",
    "kl",
    "explained_variance",
)


class MetricGrid(Panel, Canvas):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.drawn: object = None
        self.page = 0

    async def fetch(self) -> None:
        if run_id := self.state.selected_id:
            await self.histories.update([GetHistory(run_id, width=50, axis=self.state.chart.axis or "steps")])
        self.show()

    def _curves(self) -> list[tuple[str, np.ndarray]]:
        """The learner's metrics, then the parameters that have changed."""
        history = self.histories.get(self.state.selected_id)
        if not history:
            return []
        shown = []
        for name, (x, y) in history["means" if self.state.chart.smoothing else "series"].items():
            is_parameter = name.startswith(("agent.", "game.", "pace"))
            if x and (np.ptp(y) or not is_parameter):
                shown.append((name, np.array([x, y])))
        return sorted(
            shown, key=lambda one: (FIRST.index(one[0]) if one[0] in FIRST else 99, one[0].startswith("agent."))
        )

    def show(self) -> None:
        settings = self.state.chart
        run = self.state.selected
        if run and not self.histories.get(run["run_id"]) and self.drawn:
            return  # the last run's charts stay for the moment that the answer takes
        width, height = self.size
        key = (
            self.histories.version,
            bool(run),
            self.page,
            settings.smoothing,
            settings.log,
            self.size,
            self.app.theme,
        )
        if key == self.drawn:
            return
        self.drawn = key
        curves = self._curves()
        cells = Cells(width, height)
        across = max(1, min(width // TILE_WIDTH, 4))
        down = max(1, min(height // TILE_HEIGHT, -(-len(curves) // across)))
        pages = max(1, -(-len(curves) // (across * down)))
        first = self.page % pages * across * down
        tile_width = width // across
        tile_height = height // down
        colour = self.state.colours[run["run_id"]] if run else self.muted
        for place, (name, (x, y)) in enumerate(curves[first : first + across * down]):
            left, top = place % across * tile_width, place // across * tile_height
            traces = [Trace(x, stats.smooth(x, y, settings.smoothing * x[-1] / 2), colour)]
            plot = Plot(traces, log=settings.log and bool((y > 0).any()))
            cells.write(left + 1, top, f"{name} {compact(y[-1])}"[: tile_width - 1])
            cells.paste(
                left,
                top + 1,
                plotting.draw(plot, tile_width - 1, tile_height - 1, self.muted, self.state.options.ascii_only),
            )
        if not curves:
            cells.centre("No metrics yet", self.muted)
        self.present(cells)
        self.set_title(f"Metrics of {listing.label(run)}" if run else "Metrics")
        self.set_subtitle(f"{settings.axis or 'steps'} · page {self.page % pages + 1}/{pages}")
