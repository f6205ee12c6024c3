"""The dashboard: its keys, and the loop that keeps the view in step with the runs."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen
from textual.theme import Theme

from smartpong.access.home_client import Source
from smartpong.core.errors import SmartPongError
from smartpong.protocol.answers import RunRow
from smartpong.protocol.listing import ORDERS
from smartpong.protocol.requests import ListRuns
from smartpong_tui.feed import Feed
from smartpong_tui.memory import Memory
from smartpong_tui.plain_text import AsciiFilter
from smartpong_tui.screens import views
from smartpong_tui.screens.dialogs import Filter, Help
from smartpong_tui.state import Options, State
from smartpong_tui.steering import Steering
from smartpong_tui.typeahead import Typeahead
from smartpong_tui.widgets.base import Panel, ViewChosen, show_error
from smartpong_tui.widgets.grid import Grid
from smartpong_tui.widgets.parameters import ForkOffered, ParameterList
from smartpong_tui.widgets.top_bar import VIEWS

BUSY_SECONDS = 0.5
IDLE_SECONDS = 1
SCREENS = (views.Watch, views.Params, views.Metrics, views.Replays, views.Compare, views.Diagnosis, views.Map)
OPEN_DIALOGS = ("new", "fork", "delete", "rename", "tag", "note")

KEYS = [
    Binding("q", "quit", "Detach", tooltip="Leave the dashboard. Training goes on"),
    Binding("question_mark", "help", "Keys", tooltip="This list. Ctrl+P searches it"),
    Binding("n", "steer('new')", "New", tooltip="Start a run from a preset"),
    Binding("P", "play", "Play", tooltip="Take the left paddle against the run's agent"),
    Binding("p", "steer_run('pause')", "Pause", tooltip="Pause or resume the run"),
    Binding("f", "steer_run('fork')", "Fork", tooltip="Branch from a checkpoint with a change"),
    Binding(
        "e", "steer_run('evaluate')", "Eval", tooltip="Evaluate the run, Pong on the real emulator, and show a game"
    ),
    Binding("x", "steer_run('stop')", "Stop", show=False, tooltip="Stop the run at a checkpoint"),
    Binding("d", "steer_run('delete')", "Delete", show=False, tooltip="Delete the run, after asking"),
    Binding("r", "steer_run('rename')", "Rename", show=False, tooltip="Rename the run"),
    Binding("number_sign", "steer_run('tag')", "Tags", show=False, tooltip="Edit the run's tags"),
    Binding("N", "steer_run('note')", "Note", show=False, tooltip="Edit the run's note"),
    Binding("g", "steer('lift')", "Full speed", show=False, tooltip="Lift the pace of every run"),
    Binding("v", "pin", "Pin", tooltip="Pin the run: keep it in the chart, replays and comparison"),
    Binding("l", "unfold", "Trials", show=False, tooltip="List a sweep's runs, or fold them into one row"),
    Binding(
        "slash", "filter", "Filter", show=False, tooltip="Filter runs by name, id, status, game, agent, tags or note"
    ),
    Binding("o", "sort", "Sort", show=False, tooltip="Sort runs by age, score, name or status"),
    Binding("w", "follow", "Follow", show=False, tooltip="Always select the newest run, or again what is training"),
    Binding("t", "light", "Theme", show=False, tooltip="Light or dark theme"),
    *(Binding(str(key), f"view('{view}')", f"{view.title()} view", show=False) for key, view in enumerate(VIEWS, 1)),
]


class Dashboard(App[None]):
    TITLE = "SmartPong"
    DEFAULT_MODE = "watch"
    CSS_PATH = "app.tcss"
    BINDINGS = list(KEYS)

    def __init__(
        self,
        source: Source,
        *,
        place: str,
        read_only: bool = False,
        ascii_only: bool = False,
        memory: Path | None = None,
    ) -> None:
        """`memory` is the file that keeps the user's choices."""
        self.extra_filters = [AsciiFilter()] if ascii_only else []
        super().__init__()
        self.state = State(Feed(source), Options(place, read_only, ascii_only), self._on_change)
        self.memory = Memory(memory, self.state) if memory else None
        self.typeahead = Typeahead(self, super().on_event)
        self.steering = Steering(self, self.state)
        self.state.feed.send(ListRuns())  # with no daemon this reads the home, which can overlap Textual's start
        self.stale = asyncio.Event()
        for name, screen in zip(VIEWS, SCREENS, strict=True):
            self.add_mode(name, partial(screen, self.state, name))

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self.extra_filters]

    def _panels(self) -> list[Panel]:
        view = self.screen_stack[0] if self.screen_stack else None
        return view.panels() if isinstance(view, views.View) else []

    def on_mount(self) -> None:
        if self.state.theme in self.available_themes:
            self.theme = self.state.theme
        self.theme_changed_signal.subscribe(self, self._on_theme)
        self.run_worker(self._keep_up())

    def on_unmount(self) -> None:
        if self.memory:
            self.memory.save()

    def _on_theme(self, theme: Theme) -> None:
        self.state.theme = theme.name
        self.call_after_refresh(self.state.changed)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.typeahead.add(event)
        else:
            await super().on_event(event)

    def _on_change(self) -> None:
        """Shows at once what is known, and has the rest fetched. Many calls cause one fetch."""
        for panel in self._panels():
            panel.redraw()
        self.stale.set()

    async def _poll(self) -> None:
        was_online = self.state.online
        try:
            await self.state.update_runs()
        except SmartPongError as error:
            if not self.state.trouble:
                show_error(self, error)
            self.state.trouble = str(error)
            return
        if was_online and not self.state.online:
            self.notify("The daemon has gone. These are the stored runs, until it is back.", severity="warning")
        await self.state.update_machine(is_shown=self.current_mode == "health")

    async def _keep_up(self) -> None:
        while True:
            self.stale.clear()
            await self._poll()
            for panel in self._panels():
                await panel.catch_up()
            if self.memory:
                self.memory.save()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stale.wait(), BUSY_SECONDS if self.state.busy else IDLE_SECONDS)

    def on_view_chosen(self, message: ViewChosen) -> None:
        self.switch_mode(message.name)

    def on_fork_offered(self, message: ForkOffered) -> None:
        self.steering.offer_fork(message.run, message.reason, message.overrides)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.state.options.read_only and action.startswith("steer"))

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

    def _steer(self, what: str, *arguments: RunRow) -> None:
        worker = self.run_worker(getattr(self.steering, what)(*arguments))
        if what in OPEN_DIALOGS:
            self.typeahead.opening = worker

    def action_steer(self, what: str) -> None:
        self._steer(what)

    def action_steer_run(self, what: str) -> None:
        if run := self.state.selected:
            self.state.choose(run["run_id"])
            self._steer(what, run)

    def action_play(self) -> None:
        if run := self.state.selected:
            self.steering.play(run)

    def action_view(self, name: str) -> None:
        self.switch_mode(name)

    def action_help_quit(self) -> None:
        """Textual's action for Ctrl+C, where there is no text to copy."""
        self.exit()

    def action_help(self) -> None:
        everywhere = [binding for binding in KEYS if self.check_action(binding.action, ())]
        groups = {
            "Everywhere": everywhere,
            "Charts": views.CHART_KEYS,
            "Replays": views.REPLAY_KEYS,
            "Map": views.MAP_KEYS,
        }
        self.push_screen(Help(groups | {"Parameters": ParameterList.BINDINGS, "Lists": Grid.BINDINGS}))  # type: ignore[arg-type]

    def action_pin(self) -> None:
        run_id = self.state.selected_id
        if run_id in self.state.pinned:
            self.state.pinned.remove(run_id)
        elif run_id:
            self.state.pinned.append(run_id)
        self.state.changed()

    def action_unfold(self) -> None:
        if (run := self.state.selected) and run["sweep"]:
            self.state.opened ^= {run["group"]}
            self.state.arrange()
            self.state.changed()

    def action_filter(self) -> None:
        selected_id = self.state.selected_id

        async def apply(text: str) -> None:
            self.state.selected_id = selected_id  # which a half-typed word may have hidden
            self.state.filter = text.strip()
            self.state.arrange()
            self.state.changed()

        self.push_screen(
            Filter("Filter", "Words that a run must have. Leave it empty for all:", apply, self.state.filter)
        )

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self.state.order = orders[(orders.index(self.state.order) + 1) % len(orders)]
        self.state.arrange()
        self.state.changed()

    def action_follow(self) -> None:
        self.state.follow = not self.state.follow
        self.state.has_chosen = False
        if self.state.follow and self.state.runs:
            self.state.selected_id = next(reversed(self.state.runs))
            self.state.arrange()
        self.state.changed()

    def action_light(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"
