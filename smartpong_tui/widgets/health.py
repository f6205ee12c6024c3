"""The machine's load, hints from the selected run's metrics, and its error and log."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from smartpong.core.text import plain
from smartpong.protocol.wire import Message
from smartpong_tui import hints
from smartpong_tui.widgets.base import Panel

GAUGE = 20
Part = str | tuple[str, str]


def _gauge(label: str, share: float, note: str) -> list[Part]:
    done = round(GAUGE * min(1, share))
    return [
        f"{label:12}",
        ("━" * done, "$text-warning" if share > 0.9 else "$text-success"),
        ("·" * (GAUGE - done), "dim"),
        f" {note}\n",
    ]


def _machine(machine: Message | None) -> list[Part]:
    if not machine:
        return ["No daemon is running. Press n to start a run, or run `smartpong-daemon start` to resume.\n"]

    def memory(label: str, reading: Message) -> list[Part]:
        used, total = reading["memory_used"], reading["memory"]
        return _gauge(label, used / total, f"{used / 1e9:.1f} of {total / 1e9:.0f} GB")

    parts = _gauge("CPU", machine["cpu_load"] / 100, f"{machine['cpu_load']:.0f}% of {machine['cores']} cores")
    parts += memory("Memory", machine)
    for index, gpu in enumerate(machine["gpus"]):
        parts += _gauge(f"GPU {index}", gpu["load"] / 100, f"{gpu['load']}% {gpu['name']}") + memory("  memory", gpu)
    parts += _gauge("Disk", 1 - machine["disk_free"] / machine["disk"], f"{machine['disk_free'] / 1e9:.1f} GB free")
    if warning := machine.get("warning"):
        parts.append((plain(f"\n{warning}\n"), "$text-warning"))
    return parts


class Health(Panel):
    asked: object = None
    findings: list[Part] = []
    text = Content()

    def compose(self) -> ComposeResult:
        self.border_title = "Health"
        with VerticalScroll():
            yield Static()

    async def fetch(self) -> None:
        run, feed = self.state.selected, self.dashboard.feed
        key = self.state.revision
        if key != self.asked:
            findings: list[Part] = []
            if run:
                history = await feed.ask("history", run=run["run_id"], names=hints.WATCHED, width=100)
                log = (await feed.ask("log", run=run["run_id"]))["text"].strip()
                baseline = next((level for level, label in history["levels"] if label == "random"), None)
                found = hints.hints(history["series"], run["step"] / run["steps"], baseline)
                findings = [(f"\n{run['name']}\n", "bold")]
                findings += [(plain(f"{run['status'].title()}: {run['error']}\n"), "$text-error")] * bool(run["error"])
                findings += [(f"{hint}\n", "$text-warning") for hint in found]
                findings += ["Its metrics show nothing wrong.\n"] * (not found and not run["error"])
                findings += [("\nLog\n", "bold"), plain(log)] * bool(log)
            self.findings, self.asked = findings, key
        self.show()

    def show(self) -> None:
        if not (text := Content.assemble(*_machine(self.state.machine), *self.findings)).is_same(self.text):
            self.text = text
            self.query_one(Static).update(text)
