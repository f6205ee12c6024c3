"""The dashboard: its keys, and the loop that keeps the view in step with the runs."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Iterable, Sequence
from functools import partial

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen

from smartpong.access.door import Source
from smartpong.core.errors import SmartPongError
from smartpong_tui.feed import Feed
from smartpong_tui.plain_text import AsciiFilter
from smartpong_tui.screens import views
from smartpong_tui.screens.dialogs import Help, Prompt
from smartpong_tui.state import ORDERS, State
from smartpong_tui.steering import Steering
from smartpong_tui.widgets.grid import Grid
from smartpong_tui.widgets.parameters import ParameterList
from smartpong_tui.widgets.top_bar import VIEWS

BUSY_SECONDS, IDLE_SECONDS, MACHINE_SECONDS = 0.5, 1, 2
SCREENS = (views.Watch, views.Params, views.Metrics, views.Replays, views.Compare, views.Diagnosis)

KEYS = [
    Binding("q", "quit", "Detach", tooltip="Leave the dashboard. Training goes on"),
    Binding("question_mark", "help", "Keys", tooltip="This list. Ctrl+P searches it"),
    Binding("n", "steer('new')", "New", tooltip="Start a run from a preset"),
    Binding("p", "steer_run('pause')", "Pause", tooltip="Pause or resume the run"),
    Binding("f", "steer_run('fork')", "Fork", tooltip="Branch from a checkpoint with a change"),
    Binding("e", "steer_run('judge')", "Judge", tooltip="Judge the run, Pong on the real emulator, and show a game"),
    Binding("x", "steer_run('stop')", "Stop", show=False, tooltip="Stop the run at a checkpoint"),
    Binding("d", "steer_run('delete')", "Delete", show=False, tooltip="Delete the run, after asking"),
    Binding("g", "steer('lift')", "Full speed", show=False, tooltip="Lift the pace of every run"),
    Binding("v", "pin", "Pin", tooltip="Pin the run: keep it in the chart, replays and comparison"),
    Binding("l", "unfold", "Trials", show=False, tooltip="List a sweep's runs, or fold them into one row"),
    Binding("slash", "filter", "Filter", show=False, tooltip="Filter runs by name, id, status, game or agent"),
    Binding("o", "sort", "Sort", show=False, tooltip="Sort runs by age, score, name or status"),
    Binding("w", "follow", "Follow", show=False, tooltip="Always select the newest run"),
    Binding("t", "light", "Theme", show=False, tooltip="Light or dark theme"),
    *(Binding(str(key), f"view('{view}')", f"{view.title()} view", show=False) for key, view in enumerate(VIEWS, 1)),
]


class Dashboard(App[None]):
    TITLE = "SmartPong"
    CSS_PATH = "app.tcss"
    MODES = {name: partial(screen, name=name) for name, screen in zip(VIEWS, SCREENS, strict=True)}
    DEFAULT_MODE = "watch"
    BINDINGS = list(KEYS)

    def __init__(self, source: Source, *, place: str, read_only: bool = False, ascii_only: bool = False) -> None:
        self.place, self.read_only, self.ascii_only = place, read_only, ascii_only
        self.extra_filters = [AsciiFilter()] if ascii_only else []
        super().__init__()
        self.feed, self.state, self.steering = Feed(source), State(), Steering(self)
        self.feed.send("ls")  # with no daemon this reads the home, which can overlap Textual's start
        self.stale = asyncio.Event()
        self.machine_read = 0.0

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self.extra_filters]

    @property
    def view(self) -> views.View:
        view = self.screen_stack[0]
        assert isinstance(view, views.View)
        return view

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self.changed))
        self.run_worker(self._keep_up())

    def changed(self) -> None:
        """Shows at once what is known, and has the rest fetched. Many calls cause one fetch."""
        if self.screen_stack:
            for panel in self.view.panels():
                panel.show()
        self.stale.set()

    def complain(self, error: SmartPongError) -> None:
        self.notify(str(error), severity="error", markup=False, timeout=10)

    async def guarded(self, work: Awaitable[object]) -> None:
        """Runs can vanish, and daemons stop, between a question and its answer. The next poll shows it."""
        with contextlib.suppress(SmartPongError, OSError):
            await work

    async def poll(self) -> None:
        state, was_online = self.state, self.state.online
        try:
            listing, whole = await self.feed.ask("ls", since=state.version), not state.version
            if listing["epoch"] != state.epoch and not whole:
                listing, whole = await self.feed.ask("ls"), True
        except SmartPongError as error:
            if not state.trouble:
                self.complain(error)
            state.trouble = str(error)
            return
        state.absorb(listing, whole)
        if was_online and not state.online:
            self.notify("The daemon has gone. These are the stored runs, until it is back.", severity="warning")
        if not state.online:
            state.machine = None
            return
        is_watched = state.machine is None or state.busy or self.current_mode == "health"
        if is_watched and time.monotonic() - self.machine_read > MACHINE_SECONDS:
            self.machine_read = time.monotonic()
            with contextlib.suppress(SmartPongError):
                state.machine = await self.feed.ask("status")

    async def _keep_up(self) -> None:
        while True:
            self.stale.clear()
            await self.poll()
            for panel in self.view.panels() if self.screen_stack else ():
                panel.show()
                await self.guarded(panel.fetch())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stale.wait(), BUSY_SECONDS if self.state.busy else IDLE_SECONDS)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.read_only and action.startswith("steer"))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for node, binding, _, _ in screen.active_bindings.values():
            if (
                binding.description
                and not binding.system
                and not isinstance(node, Grid)
                and "copy" not in binding.action
            ):
                action = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.description, f"{self.get_key_display(binding)}  {binding.tooltip}", action)
        yield SystemCommand("All themes", "Pick a theme", self.action_change_theme)

    def action_steer(self, what: str) -> None:
        self.run_worker(getattr(self.steering, what)())

    def action_steer_run(self, what: str) -> None:
        if run := self.state.selected:
            self.run_worker(getattr(self.steering, what)(run))

    def action_view(self, name: str) -> None:
        self.switch_mode(name)

    def action_help(self) -> None:
        everywhere = [binding for binding in KEYS if self.check_action(binding.action, ())]
        groups = {"Everywhere": everywhere, "Charts": views.CHART_KEYS, "Replays": views.REPLAY_KEYS}
        self.push_screen(Help(groups | {"Parameters": ParameterList.BINDINGS, "Lists": Grid.BINDINGS}))  # type: ignore[arg-type]

    def action_pin(self) -> None:
        if run_id := self.state.selected_id:
            (self.state.pinned.remove if run_id in self.state.pinned else self.state.pinned.append)(run_id)
            self.changed()

    def action_unfold(self) -> None:
        if (run := self.state.selected) and run["sweep"]:
            self.state.opened ^= {run["group"]}
            self.state.arrange()
            self.changed()

    def action_filter(self) -> None:
        async def apply(text: str) -> None:
            self.state.filter = text.strip()
            self.state.arrange()

        self.push_screen(
            Prompt("Filter", "Words that a run must have. Leave it empty for all:", apply, self.state.filter)
        )

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self.state.order = orders[(orders.index(self.state.order) + 1) % len(orders)]
        self.state.arrange()
        self.changed()

    def action_follow(self) -> None:
        self.state.follow = not self.state.follow
        if self.state.follow and self.state.runs:
            self.state.selected_id = next(reversed(self.state.runs))
            self.state.arrange()
        self.changed()

    def action_light(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"
