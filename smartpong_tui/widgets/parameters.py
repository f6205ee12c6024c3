"""The selected run's parameters, edited in place."""

import json
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.core.text import plain
from smartpong.protocol.answers import ParameterRow, RunDetails, RunRow
from smartpong.protocol.requests import SetValues, ShowRun
from smartpong_tui import editing
from smartpong_tui.cache import Cache
from smartpong_tui.state import State
from smartpong_tui.widgets.base import show_error
from smartpong_tui.widgets.grid import Cell, Column, Grid

COLUMNS = (
    Column("", 1),
    Column("parameter", 15, grow=7),
    Column("value", 18, grow=32),
    Column("now", 8, right=True, rank=1),
)
HISTORY = 4


class ForkOffered(Message):
    """For an edit that the run itself cannot take."""

    def __init__(self, run: RunRow, reason: str, overrides: dict[str, Any]) -> None:
        super().__init__()
        self.run = run
        self.reason = reason
        self.overrides = overrides


class ParameterList(Grid):
    BINDINGS = [
        Binding("enter", "edit", "Edit", tooltip="Type a new value for the parameter"),
        Binding("plus,equals_sign", "nudge(1)", "More", key_display="+", tooltip="Raise the parameter by a quarter"),
        Binding("minus", "nudge(-1)", "Less", key_display="-", tooltip="Lower the parameter by a fifth"),
        Binding("u", "undo", "Undo", tooltip="Undo this run's last edit from this dashboard"),
    ]

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.details = Cache[RunDetails](state)
        self.shown: RunDetails | None = None
        self.rows: list[ParameterRow] = []

    @property
    def editor(self) -> "ParameterEditor":
        return self.query_ancestor(ParameterEditor)

    @property
    def current(self) -> ParameterRow | None:
        return self.rows[self.cursor] if self.rows else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "move" or not self.state.options.read_only

    async def fetch(self, again: bool = False) -> None:
        run_id = self.state.selected_id
        await self.details.update([ShowRun(run_id)] if run_id else [], again)
        self.shown = self.details.get(run_id)
        # Live ones first, and the learning rate, the likeliest edit, first of all.
        parameters = [one for one in self.shown["parameters"] if one["applies"]] if self.shown else []
        self.rows = sorted(
            parameters, key=lambda one: (not one["live"], one["key"] != "agent.lr", "." not in one["key"])
        )
        self.show()

    def show(self) -> None:
        self.present(COLUMNS, len(self.rows), self._row)
        self.editor.explain()
        if self.editor.border_subtitle != (hidden := self.rows_out_of_sight()):
            self.editor.border_subtitle = hidden

    def _row(self, place: int) -> list[Cell]:
        one = self.rows[place]
        style = "" if one["live"] else self.muted
        now = "fork" if one["now"] is None else compact(one["now"], 4)
        return [
            ">" if place == self.cursor else "",
            (one["key"].removeprefix("agent."), style),
            (one["brief"], style),
            (now, style),
        ]

    def on_focus(self) -> None:
        if self.screen.name == "watch":
            self.state.choose(self.state.selected_id)

    def action_edit(self) -> None:
        if self.shown and self.current:
            self.editor.begin(self.shown, self.current)

    async def action_nudge(self, direction: int) -> None:
        if self.shown and (one := self.current):
            if one["live"]:
                await self.apply(self.shown, one, editing.nudged(one, self.shown["step"], direction))
            else:
                self.notify(f"{one['key']} is not live. Press Enter to fork with another value.", markup=False)

    async def apply(self, shown: RunDetails, parameter: ParameterRow, value: object, *, undoable: bool = True) -> None:
        key = parameter["key"]
        if not parameter["live"] or shown["status"] == Status.FINISHED:
            reason = "The run is finished" if parameter["live"] else f"{key} is not live"
            self.app.post_message(ForkOffered(shown, reason, {key: value}))
            return
        try:
            answer = await self.state.feed.ask(SetValues(shown["run_id"], {key: value}))
            if undoable:
                self.state.undo_stacks[shown["run_id"]].append(parameter)
            self.app.clear_notifications()
            self.notify(f"{key} = {editing.brief(answer['values'][key])} from step {answer['step']:,}", markup=False)
            await self.fetch(again=True)
        except SmartPongError as error:
            show_error(self.app, error)
        self.state.changed()

    async def action_undo(self) -> None:
        if self.shown and (stack := self.state.undo_stacks[self.shown["run_id"]]):
            before = stack.pop()
            await self.apply(self.shown, before, editing.undone(before, self.shown["step"]), undoable=False)
        else:
            self.notify("There is no edit to undo.")


class ParameterEditor(Vertical):
    BINDINGS = [Binding("escape", "cancel", "Cancel")]

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.subject: tuple[RunDetails, ParameterRow] | None = None  # the run and the parameter being typed
        self.explained = Content()

    def compose(self) -> ComposeResult:
        self.border_title = "Parameters"
        self.list = ParameterList(self.state)
        self.input = Input(compact=True)
        self.note = Static()
        self.input.display = False
        yield from (self.list, self.input, self.note)

    def explain(self) -> None:
        shown, one = self.subject or (self.list.shown, self.list.current)
        parts: list[str | tuple[str, str]] = []
        if shown and one:
            fault = editing.fault(shown, one["key"], self.input.value) if self.subject else ""
            limits = [one["range"] and f"In {one['range']}", one["typical"] and f"typically {one['typical']}"]
            edits = [event for event in shown["events"] if event["key"] == one["key"]][-HISTORY:]
            history = ", ".join(
                f"{editing.brief(json.loads(str(edit['value'])))} at {compact(edit['step'])}"
                for edit in reversed(edits)
            )
            if fault:
                parts.append((f"{fault}\n", "$text-error"))
            elif edits:
                parts.append((f"Edits: {history}\n", "$text-accent"))
            if any(limits):
                parts.append((", ".join(filter(None, limits)) + ". ", "bold"))
            parts.append(plain(one["help"]))
        if not (text := Content.assemble(*parts)).is_same(self.explained):
            self.explained = text
            self.note.update(text, layout=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.subject is not None

    def begin(self, shown: RunDetails, parameter: ParameterRow) -> None:
        self.subject = shown, parameter
        self.input.value = parameter["value"]
        self.input.display = True
        self.screen.set_focus(self.input)
        self.input.select_all()

    def action_cancel(self) -> None:
        self.screen.set_focus(self.list)

    @on(Input.Blurred)
    def _close(self) -> None:
        self.subject = None
        self.input.display = False
        self.explain()

    @on(Input.Changed)
    def _check(self) -> None:
        self.explain()

    @on(Input.Submitted)
    async def _submit(self, event: Input.Submitted) -> None:
        if self.subject and not editing.fault(self.subject[0], self.subject[1]["key"], event.value):
            shown, parameter = self.subject
            self.subject = None
            self.action_cancel()
            if event.value != parameter["value"]:
                await self.list.apply(shown, parameter, event.value)
