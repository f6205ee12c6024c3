"""Every metric of the selected run, each in a small chart."""

import numpy as np

from smartpong.core.numbers import compact
from smartpong.protocol.wire import Message
from smartpong_tui import plotting
from smartpong_tui.cells import Cells
from smartpong_tui.plotting import Plot, Trace
from smartpong_tui.widgets.base import Canvas

TILE_WIDTH, TILE_HEIGHT = 26, 6  # the least
FIRST = ("estimate", "episode.score", "value_loss", "policy_loss", "entropy", "mean_q", "kl", "explained_variance")


class MetricGrid(Canvas):
    history: Message | None = None
    asked: object = None
    drawn: object = None
    page = 0

    async def fetch(self) -> None:
        run, axis = self.state.selected, self.state.chart.axis
        key = self.state.revision, axis
        if key != self.asked:
            self.history = run and await self.dashboard.feed.ask("history", run=run["run_id"], width=50, axis=axis)
            self.asked = key
            self.show()

    def _curves(self) -> list[tuple[str, np.ndarray]]:
        """The learner's metrics, then the parameters that have changed."""
        curves = [(name, np.array(curve)) for name, curve in (self.history or {}).get("series", {}).items() if curve[0]]
        shown = [(name, curve) for name, curve in curves if np.ptp(curve[1]) or not name.startswith(("agent.", "pace"))]
        return sorted(
            shown, key=lambda one: (FIRST.index(one[0]) if one[0] in FIRST else 99, one[0].startswith("agent."))
        )

    def show(self) -> None:
        settings, run, (width, height) = self.state.chart, self.state.selected, self.size
        key = (self.asked, self.page, settings.smoothing, settings.log, self.size, self.app.theme)
        if key == self.drawn:
            return
        self.drawn, curves, cells = key, self._curves(), Cells(width, height)
        across = max(1, min(width // TILE_WIDTH, 4))
        down = max(1, min(height // TILE_HEIGHT, -(-len(curves) // across)))
        pages = max(1, -(-len(curves) // (across * down)))
        first, tile_width, tile_height = self.page % pages * across * down, width // across, height // down
        colour = self.state.colours[run["run_id"]] if run else self.muted
        for place, (name, (x, y)) in enumerate(curves[first : first + across * down]):
            left, top = place % across * tile_width, place // across * tile_height
            traces = [Trace(x, plotting.smooth(x, y, settings.smoothing * x[-1] / 2), colour)]
            plot = Plot(traces, log=settings.log and bool((y > 0).any()))
            cells.write(left + 1, top, f"{name} {compact(y[-1])}"[: tile_width - 1])
            cells.paste(
                left,
                top + 1,
                plotting.draw(plot, tile_width - 1, tile_height - 1, self.muted, self.dashboard.ascii_only),
            )
        if not curves:
            cells.centre("No metrics yet", self.muted)
        self.present(cells)
        self.retitle(f"Metrics of {run['name']}" if run else "Metrics")
        self.retitle(f"{settings.axis} · page {self.page % pages + 1}/{pages}", subtitle=True)
