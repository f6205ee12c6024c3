"""The last line: as many of the keys that apply now as fit, with help and detach always among them."""

from textual import events
from textual.binding import ActiveBinding
from textual.content import Content

from smartpong_tui.widgets.base import Panel

FIRST = ("question_mark", "q")


class KeyBar(Panel):
    line = Content()
    places: list[tuple[int, str]] = []  # where each entry ends, and its key

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def show(self) -> None:
        offered: dict[str, ActiveBinding] = {}
        for active in sorted(self.screen.active_bindings.values(), key=lambda one: one.binding.key not in FIRST):
            if active.binding.show:
                offered.setdefault(active.binding.action, active)
        line, self.places = Content(), []
        for _, binding, _, _ in offered.values():
            key = "enter" if binding.key == "enter" else self.app.get_key_display(binding)
            entry = Content.assemble(" ", (key, "bold $text-accent"), f" {binding.description} ")
            if line.cell_length + entry.cell_length <= self.size.width:
                line += entry
                self.places.append((line.cell_length, binding.key))
        if not line.is_same(self.line):
            self.line = line
            self.refresh()

    def render(self) -> Content:
        return self.line

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self.places if event.x < end), None):
            self.app.simulate_key(key)
