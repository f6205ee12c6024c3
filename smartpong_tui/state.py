"""What all widgets share: the runs, which of them the user is looking at, and the line to the home."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from smartpong.core.errors import SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.answers import Listing, MachineStatus, ParameterRow, RunRow
from smartpong.protocol.ranking import TrialResult, rank_trials
from smartpong.protocol.requests import Axis, GetStatus, ListRuns
from smartpong_tui.feed import Feed

# Mid tones from the 256-colour cube, which read on dark and light themes alike.
PALETTE = ("#00afff", "#ff8700", "#5faf5f", "#d75fd7", "#af8700", "#00afaf", "#ff5f5f", "#8787ff", "#8a8a8a", "#d75f87")
MAX_CHARTED = 10
MACHINE_SECONDS = 2
CHOICES: dict[str, tuple[object, ...]] = {"axis": ("steps", "seconds", "episodes"), "smoothing": (0, 0.02, 0.05, 0.12)}


def _shown_score(run: RunRow) -> float:
    if run["estimate"] is not None:
        return run["estimate"]
    return -math.inf if run["score"] is None else run["score"]


ORDERS: dict[str, Callable[[RunRow], Any]] = {
    "age": lambda run: 0,
    "score": lambda run: -_shown_score(run),
    "name": lambda run: run["name"].lower(),
    "status": lambda run: (run["status"] != Status.RUNNING, run["status"] not in ACTIVE, run["status"]),
}


@dataclass(frozen=True)
class Options:
    place: str  # the home or the host, for the top bar
    read_only: bool = False
    ascii_only: bool = False


@dataclass
class ChartSettings:
    metric: str = "score"
    axis: Axis = "steps"
    smoothing: float = 0  # the fraction of the chart's width that is averaged
    log: bool = False
    bands: bool = True
    span: tuple[float, float] | None = None

    def cycle(self, setting: str) -> None:
        choices = CHOICES.get(setting, (False, True))
        setattr(self, setting, choices[(choices.index(getattr(self, setting)) + 1) % len(choices)])
        if setting == "axis":
            self.span = None


class State:
    def __init__(self, feed: Feed, options: Options, changed: Callable[[], None]) -> None:
        """Whoever changes the state calls `changed`, which has the widgets redrawn and brought up to date."""
        self.feed = feed
        self.options = options
        self.changed = changed

        self.runs: dict[str, RunRow] = {}
        self.revisions: dict[str, int] = {}  # grows whenever a run changes
        self.sweeps: dict[str | None, list[RunRow]] = {}  # their runs, by group
        self.best_trials: dict[str | None, TrialResult] = {}  # of the sweeps that take one row
        self.version = 0  # this and the next: see HomeClient
        self.epoch: float | None = None
        self.listings = 0  # that brought a change
        self.online: bool | None = None
        self.trouble = ""  # why nothing can be read, if so
        self.machine: MachineStatus | None = None
        self.machine_read = 0.0

        self.colours: dict[str, str] = {}
        self.listed: list[RunRow] = []
        self.opened: set[str | None] = set()  # the sweeps whose runs are listed
        self.pinned: list[str] = []
        self.selected_id: str | None = None
        self.filter = ""
        self.order = "age"
        self.follow = False
        self.chart = ChartSettings()
        self.undo_stacks: dict[str, list[ParameterRow]] = defaultdict(list)  # by run: as they were before edits

    @property
    def selected(self) -> RunRow | None:
        return self.runs.get(self.selected_id or "")

    @property
    def position(self) -> int | None:
        return next((row for row, run in enumerate(self.listed) if run["run_id"] == self.selected_id), None)

    @property
    def busy(self) -> bool:
        return bool(self.online) and any(run["status"] in ACTIVE for run in self.runs.values())

    async def update_runs(self) -> None:
        is_whole = not self.version
        listing = await self.feed.ask(ListRuns(since=self.version))
        if listing["epoch"] != self.epoch and not is_whole:
            is_whole = True
            listing = await self.feed.ask(ListRuns())
        self._take_listing(listing, is_whole)

    async def update_machine(self, is_shown: bool) -> None:
        if not self.online:
            self.machine = None
            return
        is_wanted = self.machine is None or self.busy or is_shown
        if is_wanted and time.monotonic() - self.machine_read > MACHINE_SECONDS:
            self.machine_read = time.monotonic()
            with contextlib.suppress(SmartPongError):
                self.machine = await self.feed.ask(GetStatus())

    def _take_listing(self, listing: Listing, is_whole: bool) -> None:
        has_news = is_whole or listing["runs"] or listing["removed"] or self.trouble
        self.version = listing["version"]
        self.epoch = listing["epoch"]
        self.online = listing["online"]
        self.trouble = ""
        if not has_news:
            return
        self.listings += 1
        if is_whole:
            self.runs = {}
        for run in listing["runs"]:
            run_id = run["run_id"]
            if run_id not in self.colours:
                self.colours[run_id] = PALETTE[len(self.colours) % len(PALETTE)]
                if self.follow:
                    self.selected_id = run_id
            self.runs[run_id] = run
            self.revisions[run_id] = self.listings
        for run_id in listing["removed"]:
            self.runs.pop(run_id, None)
        self.pinned = [run_id for run_id in self.pinned if run_id in self.runs]
        self.arrange()

    def _fits_filter(self, run: RunRow) -> bool:
        fields = run["run_id"], run["name"], run["status"], run["game"], run["agent"], run["group"], run["sweep"]
        text = " ".join(filter(None, fields)).lower()
        return all(word in text for word in self.filter.lower().split())

    def arrange(self) -> None:
        """Makes `listed` anew. A sweep that is not opened takes one row: the first run of its best trial."""
        old_position = self.position
        self.sweeps = defaultdict(list)
        for run in self.runs.values():
            if run["sweep"]:
                self.sweeps[run["group"]].append(run)
        self.best_trials = {
            group: rank_trials(runs)[0] for group, runs in self.sweeps.items() if group not in self.opened
        }
        if self.selected and (best := self.best_trials.get(self.selected["group"])):
            self.selected_id = best.runs[0]["run_id"]

        shown = []
        for run in self.runs.values():
            best = self.best_trials.get(run["group"])
            if (best is None or best.runs[0] is run) and (not self.filter or self._fits_filter(run)):
                shown.append(run)
        self.listed = sorted(shown, key=ORDERS[self.order])
        if self.position is None:
            self._select_near(old_position)

    def _select_near(self, position: int | None) -> None:
        """With no position, the first run that is training, or else the newest."""
        if not self.listed:
            self.selected_id = None
        elif position is None:
            running = [run for run in self.listed if run["status"] == Status.RUNNING]
            self.selected_id = (running[0] if running else self.listed[-1])["run_id"]
        else:
            self.selected_id = self.listed[min(position, len(self.listed) - 1)]["run_id"]

    def folded(self, run: RunRow) -> list[RunRow]:
        """The runs of the sweep that this row stands for, if it does."""
        return [] if run["group"] in self.opened else self.sweeps.get(run["group"], [])

    def charted(self) -> list[RunRow]:
        """The selected run with the pinned ones or, if none is, with its relatives and what else is training."""
        selected = self.selected
        if not selected:
            return []
        if self.pinned:
            others = [self.runs[run_id] for run_id in self.pinned]
        else:
            others = [run for run in self.folded(selected) or self.listed if run["step"] and _related(run, selected)]
        others = [run for run in others if run is not selected]
        return [selected, *others[-(MAX_CHARTED - 1) :]]


def _related(run: RunRow, other: RunRow) -> bool:
    is_family = bool({run["run_id"], run["parent"]} & {other["run_id"], other["parent"]} - {None})
    same_group = run["group"] is not None and run["group"] == other["group"]
    both_train = run["status"] == other["status"] == Status.RUNNING and run["game"] == other["game"]
    return is_family or same_group or both_train or run["recipe"] == other["recipe"]
