"""The first line: the views, and the state of the daemon and its machine."""

from textual import events
from textual.content import Content

from smartpong.core.status import Status
from smartpong_tui.widgets.base import Panel, ViewChosen

VIEWS = ("watch", "params", "metrics", "replays", "compare", "health", "map")
ROOMY = 90  # columns


class TopBar(Panel):
    line = Content()

    def _news(self) -> tuple[str, str]:
        state = self.state
        if self.state.feed.stuck:
            return "no answer yet", "bold $text-error"
        if state.trouble:
            return "reconnecting", "bold $text-error"
        if not state.online:
            return ("" if state.online is None else "no daemon"), "bold $text-warning"
        if any(run["pace"] and run["status"] == Status.RUNNING for run in state.runs.values()):
            return "paced: g lifts", "bold $text-warning"
        if state.machine and state.machine["warning"]:
            return "GPU unused: see 6", "bold $text-warning"
        return "read-only" if self.state.options.read_only else "connected", "$text-success"

    def _tabs(self) -> dict[str, str]:
        gap = " " if self.size.width >= ROOMY else ""
        return {view: f"{gap}{number} {view.title()} " for number, view in enumerate(VIEWS, 1)}

    def show(self) -> None:
        tabs = [(text, "bold reverse" if view == self.screen.name else "") for view, text in self._tabs().items()]
        left = Content.assemble(*tabs)
        right = Content.assemble(self._news(), " ")
        extras = [Content.assemble(("SmartPong", "bold"), " ", (self.state.options.place, "dim"), "  ")]
        if (machine := self.state.machine) and self.state.busy:
            loads = [f"CPU {machine['cpu_load']:3.0f}%", *(f"GPU {gpu['load']:3.0f}%" for gpu in machine["gpus"][:4])]
            extras.insert(0, Content("  ".join([*loads, ""])))
        for extra in extras:
            if left.cell_length + extra.cell_length + right.cell_length < self.size.width:
                right = extra + right
        line = left + " " * max(1, self.size.width - left.cell_length - right.cell_length) + right
        if not line.is_same(self.line):
            self.line = line
            self.refresh()

    def render(self) -> Content:
        return self.line

    def on_mount(self) -> None:
        self.set_interval(2, self.redraw)  # an unanswered poll calls nobody

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for view, text in self._tabs().items():
            edge += len(text)
            if event.x < edge:
                self.post_message(ViewChosen(view))
                return
