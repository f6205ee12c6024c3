"""The selected run's parameters, edited in place."""

import json

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.protocol.wire import Message
from smartpong_tui import editing
from smartpong_tui.widgets.grid import Cell, Column, Grid

COLUMNS = (Column("", 1), Column("parameter", 15, grow=1), Column("value", 9, grow=32), Column("now", 8, right=True))
HISTORY = 4


class ParameterList(Grid):
    BINDINGS = [
        Binding("enter", "edit", "Edit", tooltip="Type a new value for the parameter"),
        Binding("plus,equals_sign", "nudge(1)", "More", key_display="+", tooltip="Raise the parameter by a quarter"),
        Binding("minus", "nudge(-1)", "Less", key_display="-", tooltip="Lower the parameter by a fifth"),
        Binding("u", "undo", "Undo", tooltip="Undo this run's last edit from this dashboard"),
    ]

    shown: Message | None = None
    asked: object = None
    rows: list[Message] = []

    @property
    def editor(self) -> "ParameterEditor":
        return self.query_ancestor(ParameterEditor)

    @property
    def current(self) -> Message | None:
        return self.rows[self.cursor] if self.rows else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "move" or not self.dashboard.read_only

    async def fetch(self, again: bool = False) -> None:
        run = self.state.selected
        key = self.state.revision
        if key != self.asked or again:
            self.shown, self.asked = run and await self.dashboard.feed.ask("show", run=run["run_id"]), key
            # Live ones first, and the learning rate, the likeliest edit, first of all.
            parameters = self.shown["parameters"] if self.shown else []
            self.rows = sorted(
                parameters, key=lambda one: (not one["live"], one["key"] != "agent.lr", "." not in one["key"])
            )
            self.show()

    def show(self) -> None:
        self.present(COLUMNS, len(self.rows), self._row)
        self.editor.explain()

    def _row(self, place: int) -> list[Cell]:
        one = self.rows[place]
        style, now = "" if one["live"] else self.muted, "fork" if one["now"] is None else compact(one["now"], 4)
        return [
            ">" * (place == self.cursor),
            (one["key"].removeprefix("agent."), style),
            (one["value"], style),
            (now, style),
        ]

    def action_edit(self) -> None:
        if self.shown and self.current:
            self.editor.begin(self.shown, self.current)

    async def action_nudge(self, direction: int) -> None:
        if self.shown and (one := self.current):
            if one["live"]:
                await self.apply(self.shown, one, editing.nudged(one, self.shown["step"], direction))
            else:
                self.notify(f"{one['key']} is not live. Press Enter to fork with another value.", markup=False)

    async def apply(self, shown: Message, parameter: Message, value: object, *, undoable: bool = True) -> None:
        run_id, key = shown["run_id"], parameter["key"]
        if not parameter["live"] or shown["status"] == Status.FINISHED:
            reason = "The run is finished" if parameter["live"] else f"{key} is not live"
            self.dashboard.steering.offer_fork(shown, reason, {key: value})
        elif answer := await self.dashboard.steering.request("set", run=run_id, values={key: value}):
            if undoable:
                self.dashboard.steering.undo_stack[run_id].append(parameter)
            self.app.clear_notifications()
            self.notify(f"{key} = {editing.brief(answer['values'][key])} from step {answer['step']:,}", markup=False)
            await self.dashboard.guarded(self.fetch(again=True))

    async def action_undo(self) -> None:
        if self.shown and (stack := self.dashboard.steering.undo_stack[self.shown["run_id"]]):
            before = stack.pop()
            await self.apply(self.shown, before, editing.undone(before, self.shown["step"]), undoable=False)
        else:
            self.notify("There is no edit to undo.")


class ParameterEditor(Vertical):
    BINDINGS = [Binding("escape", "cancel", "Cancel")]

    subject: tuple[Message, Message] | None = None  # the run and the parameter being typed
    explained = Content()

    def compose(self) -> ComposeResult:
        self.border_title = "Parameters"
        self.list, self.input, self.note = ParameterList(), Input(compact=True), Static()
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
                f"{editing.brief(json.loads(edit['value']))} at {compact(edit['step'])}" for edit in reversed(edits)
            )
            parts = (
                [(f"{fault}\n", "$text-error")] if fault else [(f"Edits: {history}\n", "$text-accent")] * bool(edits)
            )
            parts += [(", ".join(filter(None, limits)) + ". " * any(limits), "bold"), one["help"]]
        if not (text := Content.assemble(*parts)).is_same(self.explained):
            self.explained = text
            self.note.update(text, layout=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.subject is not None

    def begin(self, shown: Message, parameter: Message) -> None:
        self.subject, self.input.value, self.input.display = (shown, parameter), parameter["value"], True
        self.screen.set_focus(self.input)
        self.input.select_all()

    def action_cancel(self) -> None:
        self.screen.set_focus(self.list)

    @on(Input.Blurred)
    def _close(self) -> None:
        self.subject, self.input.display = None, False
        self.explain()

    @on(Input.Changed)
    def _check(self) -> None:
        self.explain()

    @on(Input.Submitted)
    async def _submit(self, event: Input.Submitted) -> None:
        if self.subject and not editing.fault(self.subject[0], self.subject[1]["key"], event.value):
            (shown, parameter), self.subject = self.subject, None
            self.action_cancel()
            if event.value != parameter["value"]:
                await self.list.apply(shown, parameter, event.value)
