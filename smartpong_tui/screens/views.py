"""The views. Each has the runs on top, and binds the keys of what is below."""

import asyncio
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from smartpong_tui.screens.dialogs import Pick
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Panel, ViewChosen
from smartpong_tui.widgets.chart import Chart
from smartpong_tui.widgets.comparison import Comparison
from smartpong_tui.widgets.court_map import CourtMap
from smartpong_tui.widgets.health import Health
from smartpong_tui.widgets.key_bar import KeyBar
from smartpong_tui.widgets.loads import Loads
from smartpong_tui.widgets.metric_grid import MetricGrid
from smartpong_tui.widgets.notice import Notice
from smartpong_tui.widgets.parameters import ParameterEditor, ParameterList
from smartpong_tui.widgets.replay import Replay
from smartpong_tui.widgets.run_list import RunList
from smartpong_tui.widgets.top_bar import TopBar

WIDE = 150  # columns from which the first view has room for the parameters

SCALE_KEYS = [
    Binding(
        "a",
        "cycle('axis')",
        "Axis",
        show=False,
        tooltip="Steps, seconds or episodes on the x axis, or what suits the runs",
    ),
    Binding("s", "cycle('smoothing')", "Smooth", show=False, tooltip="Smooth more, over the raw trace"),
    Binding("y", "cycle('log')", "Log scale", show=False, tooltip="Log scale on the y axis"),
]
CHART_KEYS = [
    Binding("m", "metric", "Metric", tooltip="Pick the chart's metric"),
    *SCALE_KEYS,
    Binding("b", "cycle('bands')", "Bands", show=False, tooltip="Seeds of one config as a mean with a band, or apart"),
    Binding("left", "chart('point', -1)", "Cursor left", show=False, tooltip="Move the cursor that reads values"),
    Binding("right", "chart('point', 1)", "Cursor right", show=False, tooltip="Move the cursor that reads values"),
    Binding("z", "chart('zoom', 0.5)", "Zoom in", show=False, tooltip="Zoom in around the cursor"),
    Binding("Z", "chart('zoom', 2)", "Zoom out", show=False),
    Binding("0", "chart('reset')", "Whole chart", show=False, tooltip="Undo the zoom and hide the cursor"),
]
REPLAY_KEYS = [
    Binding("space", "replay('toggle')", "Hold", tooltip="Pause or play the replay"),
    Binding("comma", "replay('step', -1)", "Step back", show=False, tooltip="One step back in the replay"),
    Binding("full_stop", "replay('step', 1)", "Step on", show=False, tooltip="One step on in the replay"),
    Binding("less_than_sign", "replay('scrub', -0.1)", "Scrub back", show=False),
    Binding("greater_than_sign", "replay('scrub', 0.1)", "Scrub on", show=False),
    Binding("left_curly_bracket", "replay('faster', -1)", "Slower", show=False, tooltip="Halve the replay's speed"),
    Binding("right_curly_bracket", "replay('faster', 1)", "Faster", show=False, tooltip="Double the replay's speed"),
    Binding("i", "replay('toggle_seen')", "Its input", show=False, tooltip="The picture that the agent sees"),
    Binding("left_square_bracket", "travel(-1)", "Earlier", tooltip="The kept game before this one"),
    Binding("right_square_bracket", "travel(1)", "Later", tooltip="The next kept game, and then live play"),
]
MAP_KEYS = [
    Binding(
        "left_square_bracket,left", "map('travel', -1)", "Earlier", key_display="[", tooltip="The checkpoint before"
    ),
    Binding("right_square_bracket,right", "map('travel', 1)", "Later", key_display="]", tooltip="The next checkpoint"),
    Binding("space", "map('toggle')", "Film", tooltip="Go through the checkpoints, and watch the map form"),
    Binding("m", "map('switch')", "Value", tooltip="Colour the map by action or by value"),
    Binding("c", "map('turn')", "Ball", tooltip="The ball flies level, falls or rises"),
]


class View(Screen[None]):
    AUTO_FOCUS = "RunList"
    BINDING_GROUP_TITLE = "This view"

    def __init__(self, state: State, name: str) -> None:
        super().__init__(name=name)
        self.state = state

    def body(self) -> ComposeResult:
        raise NotImplementedError

    async def on_compose(self) -> None:
        """Textual starts a screen before it is on its stack, which widgets look for."""
        await asyncio.sleep(0)

    def compose(self) -> ComposeResult:
        yield TopBar(self.state)
        yield RunList(self.state)
        yield Notice(self.state)
        with Horizontal(id="body"):
            yield from self.body()
        yield KeyBar(self.state)

    def panels(self) -> list[Panel]:
        return [
            panel for panel in self.query(Panel) if panel.is_mounted and (panel.size.area or panel.shows_when_empty)
        ]

    def on_screen_resume(self) -> None:
        self.state.may_move = self.name != "params"
        self.call_after_refresh(self.state.changed)

    def on_resize(self) -> None:
        self.call_after_refresh(self.state.changed)

    def action_cycle(self, setting: str) -> None:
        before = self.state.axis()
        self.state.chart.cycle(setting)
        if setting == "axis" and self.state.chart.axis == before == "steps":  # each press shows another
            self.state.chart.cycle(setting)
        self.state.changed()

    def action_chart(self, method: str, *arguments: float) -> None:
        getattr(self.query_one(Chart), method)(*arguments)
        self.state.changed()

    def action_metric(self) -> None:
        def picked(metric: str | None) -> None:
            self.state.chart.metric = metric or self.state.chart.metric

        self.app.push_screen(Pick("Metric", self.query_one(Chart).metrics), picked)

    def action_replay(self, method: str, *arguments: float) -> None:
        self.state.choose(self.state.selected_id)
        for replay in self.query(Replay):
            getattr(replay, method)(*arguments)
        self.state.changed()

    def action_travel(self, direction: int) -> None:
        self.state.choose(self.state.selected_id)
        for replay in self.query(Replay):
            if not replay.has_class("passive"):
                replay.travel(direction)
                break
        self.state.changed()


class Watch(View):
    BINDINGS = [
        Binding("enter", "open", "Edit", tooltip="Go to the run's parameters or, if it met a fault, to the reason"),
        *CHART_KEYS,
        *(replace(binding, show=False) for binding in REPLAY_KEYS),
    ]

    def body(self) -> ComposeResult:
        yield Chart(self.state)
        with Vertical(id="side"):
            yield Replay(self.state)
            yield ParameterEditor(self.state)

    def on_resize(self) -> None:
        self.query_one(ParameterEditor).display = self.size.width >= WIDE and self.size.height >= 45

    def action_open(self) -> None:
        run = self.state.selected
        if run and run["error"]:
            self.post_message(ViewChosen("health"))
        elif self.query_one(ParameterEditor).display:
            self.set_focus(self.query_one(ParameterList))
        else:
            self.post_message(ViewChosen("params"))


class Params(View):
    AUTO_FOCUS = "ParameterList"
    BINDINGS = [
        Binding("tab", "app.focus_next", "Runs", tooltip="Move between the runs and the parameters"),
        *CHART_KEYS,
    ]

    def body(self) -> ComposeResult:
        yield ParameterEditor(self.state)
        yield Chart(self.state)


class Metrics(View):
    BINDINGS = [
        Binding("left", "page(-1)", "Previous page", show=False),
        Binding("right", "page(1)", "Next page"),
        *(replace(binding, show=True) for binding in SCALE_KEYS),
    ]

    def body(self) -> ComposeResult:
        yield MetricGrid(self.state)

    def action_page(self, pages: int) -> None:
        self.query_one(MetricGrid).page += pages
        self.state.changed()


class Replays(View):
    BINDINGS = [*REPLAY_KEYS, Binding("c", "side", "Side", tooltip="Choose the side that [ and ] move")]

    def body(self) -> ComposeResult:
        yield Replay(self.state, earlier=True)
        yield Replay(self.state).add_class("passive")

    def action_side(self) -> None:
        for replay in self.query(Replay):
            replay.toggle_class("passive")


class Compare(View):
    BINDINGS = [
        Binding("tab", "app.focus_next", "Scroll", tooltip="Move between the runs and the table"),
        Binding("left", "shift(-1)", "Columns left", show=False),
        Binding("right", "shift(1)", "Columns right", show=False),
    ]

    def body(self) -> ComposeResult:
        yield Comparison(self.state)

    def action_shift(self, columns: int) -> None:
        self.query_one(Comparison).first += columns
        self.state.changed()


class Diagnosis(View):
    BINDINGS = [Binding("tab", "app.focus_next", "Scroll", tooltip="Move between the runs and the log")]

    def body(self) -> ComposeResult:
        with Vertical():
            yield Loads(self.state)
            yield Health(self.state)


class Map(View):
    BINDINGS = list(MAP_KEYS)

    def body(self) -> ComposeResult:
        yield CourtMap(self.state)

    def action_map(self, method: str, *arguments: int) -> None:
        self.state.choose(self.state.selected_id)
        getattr(self.query_one(CourtMap), method)(*arguments)
        self.state.changed()
