"""Hints from the selected run's metrics, and its error and log."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from smartpong.core.text import plain
from smartpong.protocol import listing
from smartpong.protocol.answers import RunHistory, RunLog, RunRow
from smartpong.protocol.requests import GetHistory, GetLog
from smartpong_tui import hints
from smartpong_tui.cache import Cache
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Panel

Part = str | tuple[str, str]


def _findings(run: RunRow, history: RunHistory, log: str) -> list[Part]:
    baseline = next((level for level, label in history["levels"] if label == "random"), None)
    found = hints.hints(history["means"], run["step"] / run["steps"], baseline)
    if run["phase"] == "stalled":
        found.insert(0, "It has stopped making steps. If its game hangs, p pauses it at its last checkpoint.")
    parts: list[Part] = []
    if run["error"]:
        parts.append((plain(f"{run['status'].title()}: {run['error']}\n"), "$text-error"))
    parts += [(f"{hint}\n", "$text-warning") for hint in found]
    if not found and not run["error"]:
        parts.append("Its metrics show nothing wrong.\n" if history["names"] else "It has no metrics yet.\n")
    if log:
        parts += [("\nLog\n", "bold"), plain(log)]
    return parts


class Health(Panel):
    shows_when_empty = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.logs = Cache[RunLog](state)
        self.findings: list[Part] = []
        self.text = Content()

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Static()

    async def fetch(self) -> None:
        run = self.state.selected
        self.findings = await self._fetch_findings(run) if run else []
        self.show()

    async def _fetch_findings(self, run: RunRow) -> list[Part]:
        await self.histories.update([GetHistory(run["run_id"], hints.WATCHED, width=100)])
        await self.logs.update([GetLog(run["run_id"])])
        history = self.histories.get(run["run_id"])
        log = self.logs.get(run["run_id"])
        return _findings(run, history, log["text"].strip()) if history and log else []

    def show(self) -> None:
        run = self.state.selected
        self.set_title(f"Health of {listing.label(run)}" if run else "Health")
        warning = self.state.machine["warning"] if self.state.machine else ""
        parts: list[Part] = [(plain(f"{warning}\n"), "$text-warning")] if warning else []
        if not (text := Content.assemble(*parts, *self.findings)).is_same(self.text):
            self.text = text
            self.query_one(Static).update(text)
