"""What all widgets share: the runs, which of them the user is looking at, and the line to the home."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from smartpong.core.errors import SmartPongError
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.answers import Listing, MachineStatus, ParameterRow, RunRow
from smartpong.protocol.listing import ORDERS, fits
from smartpong.protocol.ranking import TrialResult, rank_trials
from smartpong.protocol.requests import Axis, GetStatus, ListRuns
from smartpong_tui import race
from smartpong_tui.feed import Feed

# Mid tones from the 256-colour cube, which read on dark and light themes alike.
PALETTE = ("#00afff", "#ff8700", "#5faf5f", "#d75fd7", "#af8700", "#00afaf", "#ff5f5f", "#8787ff", "#8a8a8a", "#d75f87")
MAX_CHARTED = 10
MACHINE_SECONDS = 1.9
UNLIKE = 3  # times as many steps, above which runs are compared by time
CHOICES: dict[str, tuple[object, ...]] = {
    "axis": (None, "steps", "seconds", "episodes"),
    "smoothing": (0, 0.02, 0.05, 0.12),
    "log": (False, True),
    "bands": (False, True),
}


@dataclass(frozen=True)
class Options:
    place: str  # the home or the host, for the top bar
    read_only: bool = False
    ascii_only: bool = False


@dataclass
class ChartSettings:
    metric: str = "score"
    axis: Axis | None = None  # None suits the runs
    smoothing: float = 0  # the fraction of the chart's width that is averaged
    log: bool = False
    bands: bool = True
    span: tuple[float, float] | None = None

    def cycle(self, setting: str) -> None:
        choices = CHOICES[setting]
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
        self.phases_began: dict[str, float] = {}  # by run, on this machine's clock
        self.seen_training: set[str] = set()

        self.colours: dict[str, str] = {}
        self.listed: list[RunRow] = []
        self.opened: set[str | None] = set()  # the sweeps whose runs are listed
        self.pinned: list[str] = []
        self.selected_id: str | None = None
        self.has_chosen = False  # until then, the selection follows what is training
        self.may_move = True  # false in a view where a key could then hit another run than the user has in mind
        self.theme = ""
        self.evaluating: dict[str, str] = {}  # by run: how far it is, in words
        self.evaluations: dict[str, str] = {}  # likewise, the last one's result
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
        lacks_history = is_shown and not (self.machine and self.machine["history"])
        if lacks_history or (is_wanted and time.monotonic() - self.machine_read > MACHINE_SECONDS):
            self.machine_read = time.monotonic()
            with contextlib.suppress(SmartPongError):
                self.machine = await self.feed.ask(GetStatus(history=is_shown))

    def waited(self, run: RunRow) -> float:
        """Seconds in its present phase."""
        return time.monotonic() - self.phases_began.get(run["run_id"], time.monotonic())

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
            if run["phase"]:
                self.phases_began[run_id] = time.monotonic() - (run["phase_seconds"] or 0)
                self.seen_training.add(run_id)
        for run_id in listing["removed"]:
            self.runs.pop(run_id, None)
        self.pinned = [run_id for run_id in self.pinned if run_id in self.runs]
        self.evaluations = {run_id: text for run_id, text in self.evaluations.items() if run_id in self.runs}
        if not self.listed and not self.filter and self.selected is None:  # a remembered choice may be gone
            self.has_chosen = False
        self.arrange()
        if self.may_move and not (self.has_chosen or self.follow):
            self._follow_training()

    def _follow_training(self) -> None:
        """Stays with a run while it trains. When a race is over, goes to its winner."""
        running = [run for run in self.listed if run["status"] == Status.RUNNING]
        training = [run for run in running if run["phase"] not in ("starting", "compiling")]
        candidates = training or running or [run for entrant in self.standings()[:1] for run in entrant.runs]
        candidates = [run for run in candidates if run in self.listed]
        if candidates and self.selected not in candidates:
            self.selected_id = candidates[0]["run_id"]

    def choose(self, run_id: str | None) -> None:
        self.selected_id = run_id
        self.has_chosen = run_id is not None

    def standings(self) -> list[race.Entrant]:
        """Of the runs that were queued with the selected one."""
        group = self.selected["group"] if self.selected else None
        return race.standings([run for run in self.runs.values() if run["group"] == group]) if group else []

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
            if (best is None or best.runs[0] is run) and (not self.filter or fits(run, self.filter)):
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

    def compared(self) -> list[RunRow]:
        """The selected run with the pinned ones or, if none is, with its relatives and what else has been training."""
        selected = self.selected
        if not selected:
            return []
        if self.pinned:
            others = [self.runs[run_id] for run_id in self.pinned if run_id in self.runs]
        else:
            others = [
                run for run in self.folded(selected) or self.listed if run["step"] and self._related(run, selected)
            ]
        others = [run for run in others if run is not selected]
        return [selected, *others[-(MAX_CHARTED - 1) :]]

    def charted(self) -> list[RunRow]:
        """Scores of different games do not share an axis."""
        runs = self.compared()
        return [run for run in runs if run["game"] == runs[0]["game"]]

    def axis(self) -> Axis:
        if self.chart.axis:
            return self.chart.axis
        selected = self.selected
        runs = self.charted()
        if selected and selected["group"] and not self.pinned:  # with those that wait, so that it stays as it is
            runs += [run for run in self.listed if run["group"] == selected["group"]]
        lengths = [run["steps"] for run in runs]
        return "seconds" if lengths and max(lengths) > UNLIKE * min(lengths) else "steps"

    def _related(self, run: RunRow, other: RunRow) -> bool:
        is_family = bool({run["run_id"], run["parent"]} & {other["run_id"], other["parent"]} - {None})
        same_group = run["group"] is not None and run["group"] == other["group"]
        both_trained = {run["run_id"], other["run_id"]} <= self.seen_training and run["game"] == other["game"]
        return is_family or same_group or both_trained or run["recipe"] == other["recipe"]
