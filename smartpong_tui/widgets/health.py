"""The machine's load, hints from the selected run's metrics, and its error and log."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from smartpong.core.text import plain
from smartpong.protocol.answers import GpuLoad, MachineStatus, RunHistory, RunLog, RunRow
from smartpong.protocol.requests import GetHistory, GetLog
from smartpong_tui import hints
from smartpong_tui.cache import Cache
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Panel

GAUGE = 20
Part = str | tuple[str, str]


def _gauge(label: str, fraction: float, note: str) -> list[Part]:
    done = round(GAUGE * min(1, fraction))
    return [
        f"{label:12}",
        ("━" * done, "$text-warning" if fraction > 0.9 else "$text-success"),
        ("·" * (GAUGE - done), "dim"),
        f" {note}\n",
    ]


def _machine(machine: MachineStatus | None) -> list[Part]:
    if not machine:
        return ["No daemon is running. Press n to start a run, or run `smartpong-daemon start` to resume.\n"]

    def memory(label: str, reading: MachineStatus | GpuLoad) -> list[Part]:
        used, total = reading["memory_used"], reading["memory"]
        return _gauge(label, used / total, f"{used / 1e9:.1f} of {total / 1e9:.0f} GB")

    parts = _gauge("CPU", machine["cpu_load"] / 100, f"{machine['cpu_load']:.0f}% of {machine['cores']} cores")
    parts += memory("Memory", machine)
    for index, gpu in enumerate(machine["gpus"]):
        parts += _gauge(f"GPU {index}", gpu["load"] / 100, f"{gpu['load']}% {gpu['name']}") + memory("  memory", gpu)
    parts += _gauge("Disk", 1 - machine["disk_free"] / machine["disk"], f"{machine['disk_free'] / 1e9:.1f} GB free")
    if warning := machine["warning"]:
        parts.append((plain(f"\n{warning}\n"), "$text-warning"))
    return parts


def _findings(run: RunRow, history: RunHistory, log: str) -> list[Part]:
    baseline = next((level for level, label in history["levels"] if label == "random"), None)
    found = hints.hints(history["means"], run["step"] / run["steps"], baseline)
    parts: list[Part] = [(f"\n{run['name']}\n", "bold")]
    if run["error"]:
        parts.append((plain(f"{run['status'].title()}: {run['error']}\n"), "$text-error"))
    parts += [(f"{hint}\n", "$text-warning") for hint in found]
    if not found and not run["error"]:
        parts.append("Its metrics show nothing wrong.\n")
    if log:
        parts += [("\nLog\n", "bold"), plain(log)]
    return parts


class Health(Panel):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.logs = Cache[RunLog](state)
        self.findings: list[Part] = []
        self.text = Content()

    def compose(self) -> ComposeResult:
        self.border_title = "Health"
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
        if not (text := Content.assemble(*_machine(self.state.machine), *self.findings)).is_same(self.text):
            self.text = text
            self.query_one(Static).update(text)
