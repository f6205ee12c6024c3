"""What all views share: the runs, and which of them the user is looking at."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.wire import Message

# Mid tones from the 256-colour cube, which read on dark and light themes alike.
PALETTE = ("#00afff", "#ff8700", "#5faf5f", "#d75fd7", "#af8700", "#00afaf", "#ff5f5f", "#8787ff", "#8a8a8a", "#d75f87")
MAX_CHARTED = 10
CHOICES: dict[str, tuple[object, ...]] = {"axis": ("steps", "seconds", "episodes"), "smoothing": (0, 0.02, 0.05, 0.12)}

ORDERS: dict[str, Callable[[Message], Any]] = {
    "age": lambda run: 0,
    "score": lambda run: -next((run[key] for key in ("estimate", "score") if run[key] is not None), -1e30),
    "name": lambda run: run["name"].lower(),
    "status": lambda run: (run["status"] != Status.RUNNING, run["status"] not in ACTIVE, run["status"]),
}


@dataclass
class ChartSettings:
    metric: str = "score"
    axis: str = "steps"
    smoothing: float = 0  # the share of the chart's width that is averaged
    log: bool = False
    bands: bool = True
    span: tuple[float, float] | None = None

    def cycle(self, setting: str) -> None:
        choices = CHOICES.get(setting, (False, True))
        setattr(self, setting, choices[(choices.index(getattr(self, setting)) + 1) % len(choices)])
        if setting == "axis":
            self.span = None


class State:
    def __init__(self) -> None:
        self.runs: dict[str, Message] = {}
        self.revisions: dict[str, int] = {}  # grows whenever a run changes
        self.colours: dict[str, str] = {}
        self.listed: list[Message] = []
        self.sweeps: dict[str, list[Message]] = {}  # their runs, by group
        self.opened: set[str] = set()
        self.pinned: list[str] = []
        self.selected_id: str | None = None
        self.filter, self.order, self.follow = "", "age", False
        self.version, self.epoch, self.changes = 0, None, 0
        self.online: bool | None = None
        self.trouble = ""  # why nothing can be read, if so
        self.machine: Message | None = None
        self.chart = ChartSettings()

    @property
    def selected(self) -> Message | None:
        return self.runs.get(self.selected_id or "")

    @property
    def revision(self) -> tuple[str, int] | None:
        """Changes when another run is selected, or the selected one changes."""
        return (run["run_id"], self.revisions[run["run_id"]]) if (run := self.selected) else None

    @property
    def busy(self) -> bool:
        return bool(self.online) and any(run["status"] in ACTIVE for run in self.runs.values())

    def absorb(self, listing: Message, whole: bool) -> bool:
        """Takes an answer to `ls`. Returns whether anything is different."""
        changed = whole or bool(listing["runs"] or listing["removed"] or self.trouble)
        self.version, self.epoch, self.online, self.trouble = (
            listing["version"],
            listing["epoch"],
            listing["online"],
            "",
        )
        if not changed:
            return False
        self.changes += 1
        if whole:
            self.runs = {}
        for run in listing["runs"]:
            run_id = run["run_id"]
            if run_id not in self.colours:
                self.colours[run_id] = PALETTE[len(self.colours) % len(PALETTE)]
                self.selected_id = run_id if self.follow else self.selected_id
            self.runs[run_id], self.revisions[run_id] = run, self.changes
        for run_id in listing["removed"]:
            self.runs.pop(run_id, None)
        self.pinned = [run_id for run_id in self.pinned if run_id in self.runs]
        self.arrange()
        return True

    def arrange(self) -> None:
        place, words = self.position, self.filter.lower().split()

        def fits(run: Message) -> bool:
            text = " ".join(
                str(run[key]) for key in ("run_id", "name", "status", "game", "agent", "group", "sweep")
            ).lower()
            return all(word in text for word in words)

        self.sweeps = defaultdict(list)
        for run in self.runs.values():
            if run["sweep"]:
                self.sweeps[run["group"]].append(run)
        # A sweep that is not opened takes one row: its best finished run or, until there is one, its first.
        faces = {
            group: max(runs, key=lambda run: -1e30 if run["score"] is None else run["score"])
            for group, runs in self.sweeps.items()
            if group not in self.opened
        }
        if self.selected and self.selected["group"] in faces:
            self.selected_id = faces[self.selected["group"]]["run_id"]
        shown = [run for run in self.runs.values() if faces.get(run["group"], run) is run]
        self.listed = sorted(filter(fits, shown) if words else shown, key=ORDERS[self.order])
        if self.position is None and self.listed:
            running = (row for row, run in enumerate(self.listed) if run["status"] == Status.RUNNING)
            place = next(running, len(self.listed) - 1) if place is None else min(place, len(self.listed) - 1)
            self.selected_id = self.listed[place]["run_id"]
        elif not self.listed:
            self.selected_id = None

    def folded(self, run: Message) -> list[Message]:
        """The runs of the sweep that this row stands for, if it does."""
        return [] if run["group"] in self.opened else self.sweeps.get(run["group"], [])

    @property
    def position(self) -> int | None:
        return next((row for row, run in enumerate(self.listed) if run["run_id"] == self.selected_id), None)

    def charted(self) -> list[Message]:
        """The selected run with the pinned ones or, if none is, with its relatives and what else is training."""
        if not (selected := self.selected):
            return []

        def related(run: Message) -> bool:
            family = {selected["run_id"], selected["parent"]} & {run["run_id"], run["parent"]} - {None}
            grouped = run["group"] is not None and run["group"] == selected["group"]
            rival = run["status"] == selected["status"] == Status.RUNNING and run["game"] == selected["game"]
            return run["step"] > 0 and bool(family or grouped or rival or run["recipe"] == selected["recipe"])

        others = [self.runs[run_id] for run_id in self.pinned] or list(
            filter(related, self.folded(selected) or self.listed)
        )
        return [selected, *[run for run in others if run is not selected][-(MAX_CHARTED - 1) :]]
