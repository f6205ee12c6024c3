"""Small questions over a view. Every text is shown as it is, never as markup."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Checkbox, Input, OptionList, Static

from smartpong.core.errors import SmartPongError
from smartpong.core.text import plain

T = TypeVar("T")
WATCHING_PACE = "500k"


class Dialog(ModalScreen[T]):
    BINDINGS = [Binding("escape", "close", "Close")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def close(self, answer: T | None = None) -> None:
        """Safe to call twice, as two quick keys do."""
        if self.is_active:
            self.dismiss(answer)

    def action_close(self, answer: T | None = None) -> None:
        self.close(answer)

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title, box.border_subtitle = Content(self.heading), "Esc closes"
            yield from self.body()


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "close(True)", "Yes"), Binding("n", "close(False)", "No")]
    AUTO_FOCUS = "#no"

    def __init__(self, heading: str, question: str) -> None:
        super().__init__(heading)
        self.question = question

    def body(self) -> ComposeResult:
        yield Static(Content(plain(self.question)))
        with Horizontal(id="buttons"):
            yield Button("y  Yes", id="yes", compact=True)
            yield Button("n  No", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.close(event.button.id == "yes")


class Pick(Dialog[str]):
    def __init__(self, heading: str, choices: Sequence[str]) -> None:
        super().__init__(heading)
        self.choices = choices

    def body(self) -> ComposeResult:
        yield OptionList(*map(Content, self.choices), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(self.choices[event.option_index])


class Prompt(Dialog[None]):
    """Stays open, with the reason, if `submit` refuses the text."""

    submitted = False

    def __init__(self, heading: str, note: str, submit: Callable[[str], Awaitable[None]], text: str = "") -> None:
        super().__init__(heading)
        self.note = note
        self.submit = submit
        self.text = text

    def body(self) -> ComposeResult:
        yield Static(Content(plain(self.note)))
        yield Input(self.text, compact=True)
        yield Static(id="fault")

    def answer(self) -> str:
        return self.query_one(Input).value

    @on(Input.Submitted)
    async def _submit(self) -> None:
        if self.submitted:  # a second Enter was already on its way
            return
        try:
            self.submitted = True
            await self.submit(self.answer())
        except SmartPongError as error:
            self.submitted = False
            self.query_one("#fault", Static).update(Content(plain(str(error))))
        else:
            self.close()


class Tick(Checkbox):
    """Shows its state without colour."""

    def render(self) -> Content:
        return Content.assemble(
            f"[{'x' if self.value else ' '}] ", (self.label.plain, "reverse" if self.has_focus else "")
        )


class NewRun(Prompt):
    AUTO_FOCUS = "Input"
    BINDINGS = [Binding("up", "choose(-1)", "Previous"), Binding("down", "choose(1)", "Next")]

    def __init__(self, presets: Mapping[str, str], submit: Callable[[str], Awaitable[None]]) -> None:
        super().__init__("New run", "Up and down pick, Enter starts. Overrides, such as seed=2 lr=1e-3:", submit)
        self.presets = {name: summary for name, summary in presets.items() if not name.startswith("study-")}

    def body(self) -> ComposeResult:
        width = max(map(len, self.presets))
        lines = (Content.assemble(f"{name:{width}} ", (summary, "dim")) for name, summary in self.presets.items())
        self.choices = OptionList(*lines, compact=True)
        self.choices.can_focus = False
        self.choices.highlighted = list(self.presets).index("pong-ppo")
        yield self.choices
        yield from super().body()
        yield Tick(f"Paced for watching, at {WATCHING_PACE} steps a second (Tab, Space)", compact=True)

    def action_choose(self, rows: int) -> None:
        self.choices.highlighted = ((self.choices.highlighted or 0) + rows) % len(self.presets)

    def on_checkbox_changed(self) -> None:
        self.set_focus(self.query_one(Input))

    def answer(self) -> str:
        pace = f"pace={WATCHING_PACE}" if self.query_one(Checkbox).value else ""
        return f"{list(self.presets)[self.choices.highlighted or 0]} {pace} {super().answer()}"


class Help(Dialog[None]):
    BINDINGS = [Binding("question_mark,q", "close", "Close")]

    def __init__(self, groups: Mapping[str, Iterable[Binding]]) -> None:
        super().__init__("Keys")
        self.groups = groups

    def body(self) -> ComposeResult:
        parts: list[str | tuple[str, str]] = []
        for title, bindings in self.groups.items():
            parts.append((f"{title}\n", "bold"))
            for binding in bindings:
                key = self.app.get_key_display(binding.with_key(binding.key.split(",")[0], binding.key_display))
                parts += [(f"{key:>7}  ", "bold $text-accent"), f"{binding.tooltip or binding.description}\n"]
        with VerticalScroll():
            yield Static(Content.assemble(*parts))
