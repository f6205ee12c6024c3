"""Small questions over a view. Every text is shown as it is, never as markup."""

import contextlib
import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Checkbox, Input, OptionList, Static

from smartpong.core.errors import SmartPongError
from smartpong.core.text import plain, words_of

WATCHING_PACE = "500k"


class Dialog[T](ModalScreen[T]):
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


class Choices(OptionList, can_focus=False):
    """A list that is narrowed by what is typed in the dialog's input."""

    def __init__(self, summaries: Mapping[str, str], default: str) -> None:
        super().__init__(compact=True)
        self.summaries = summaries
        self.preferred = default  # highlighted while nothing narrows the list
        self.words: list[str] | None = None
        self.narrow([])

    @property
    def chosen(self) -> str | None:
        return None if self.highlighted is None else self.shown[self.highlighted]

    def narrow(self, words: list[str]) -> None:
        """A name that is the word comes first, then those that have the words, then those whose summary does."""
        if words == self.words:
            return
        self.words = words

        def has_words(text: str) -> bool:
            return all(word.lower() in text.lower() for word in words)

        fitting = [name for name, summary in self.summaries.items() if has_words(f"{name} {summary}")]
        self.shown = sorted(fitting, key=lambda name: (name not in words, not has_words(name)))
        width = max(map(len, self.summaries))
        self.set_options(
            Content.assemble(f"{plain(name):{width}} ", (self.summaries[name], "dim")) for name in self.shown
        )
        if self.shown:
            self.highlighted = 0 if words else self.shown.index(self.preferred)

    def move(self, rows: int) -> None:
        if self.shown:
            self.highlighted = ((self.highlighted or 0) + rows) % len(self.shown)
            self.preferred = self.shown[self.highlighted]


CHOICE_KEYS = [Binding("up", "choose(-1)", "Previous"), Binding("down", "choose(1)", "Next")]


class Pick(Dialog[str]):
    AUTO_FOCUS = "Input"
    BINDINGS = list(CHOICE_KEYS)

    def __init__(self, heading: str, names: Sequence[str]) -> None:
        super().__init__(heading)
        self.choices = Choices(dict.fromkeys(names, ""), names[0])

    def body(self) -> ComposeResult:
        yield Input(placeholder="Type to filter", compact=True)
        yield self.choices

    def action_choose(self, rows: int) -> None:
        self.choices.move(rows)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.choices.narrow(event.value.split())

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _pick(self) -> None:
        if self.choices.chosen:
            self.close(self.choices.chosen)


class Prompt(Dialog[None]):
    """Stays open, with the reason, if `submit` refuses the text."""

    AUTO_FOCUS = "Input"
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


class Filter(Prompt):
    """Applies the text as it is typed. Esc puts back the one before."""

    async def on_input_changed(self, event: Input.Changed) -> None:
        await self.submit(event.value)

    async def action_close(self, answer: None = None) -> None:  # type: ignore[override]
        await self.submit(self.text)
        self.close()


class Tick(Checkbox):
    """Shows its state without colour."""

    def render(self) -> Content:
        return Content.assemble(
            f"[{'x' if self.value else ' '}] ", (self.label.plain, "reverse" if self.has_focus else "")
        )


class NewRun(Prompt):
    BINDINGS = list(CHOICE_KEYS)

    def __init__(self, presets: Mapping[str, str], submit: Callable[[str], Awaitable[None]]) -> None:
        super().__init__("New run", "Type to filter, and any overrides, such as: dqn seed=2. Enter starts.", submit)
        self.choices = Choices(
            {name: text for name, text in presets.items() if not name.startswith("study-")}, "pong-ppo"
        )

    def body(self) -> ComposeResult:
        yield self.choices
        yield from super().body()
        yield Tick(f"Paced for watching, at {WATCHING_PACE} steps a second (Tab, Space)", compact=True)

    def action_choose(self, rows: int) -> None:
        self.choices.move(rows)

    def on_input_changed(self, event: Input.Changed) -> None:
        with contextlib.suppress(SmartPongError):  # a quote is still open
            self.choices.narrow([word for word in words_of(event.value) if "=" not in word])

    def on_checkbox_changed(self) -> None:
        self.set_focus(self.query_one(Input))

    def answer(self) -> str:
        overrides = [word for word in words_of(super().answer()) if "=" in word]
        if not self.choices.chosen:
            raise SmartPongError("No preset fits those words. Write an override as KEY=VALUE, without spaces.")
        pace = [f"pace={WATCHING_PACE}"] if self.query_one(Checkbox).value else []
        return shlex.join([self.choices.chosen, *pace, *overrides])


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
