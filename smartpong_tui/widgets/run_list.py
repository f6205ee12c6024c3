"""The runs."""

from smartpong.core.status import Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunRow
from smartpong_tui.widgets.grid import Cell, Column, Grid

BAR = 10
LABEL_WIDTHS = 16, 42  # the least that it gets, and the most for which other columns make way
COLUMNS = (
    Column("", 2),
    Column("run", 16, grow=24),
    Column("id", 8, rank=3),
    Column("status", 13),
    Column("progress", BAR, rank=5),
    Column("steps", 11, right=True, rank=1),
    Column("eta", 7, right=True, rank=2),
    Column("score", 8, right=True),
    Column("emulator", 8, right=True, rank=1),
    Column("steps/s", 7, right=True, rank=1),
    Column(" device", 8, rank=2),
    Column("game", 16, grow=12, rank=4),
    Column("tags", 10, grow=20, rank=1),
)
STATUS_COLOURS: dict[str, str] = {
    Status.RUNNING: "#5faf5f",
    Status.FAILED: "#ff5f5f",
    Status.PAUSED: "#d78700",
    "stalled": "#ff5f5f",
}
WELCOME = "No runs yet.\nPress n to start one, ? for all keys, or q to leave."


class RunList(Grid):
    has_emulator = has_tags = False

    def show(self) -> None:
        state = self.state
        self.cursor = state.position or 0
        notes = ["Runs"]
        if state.listed:
            notes.append(f"{self.cursor + 1}/{len(state.listed)}")
        if state.filter:
            notes.append(f"filter: {state.filter}")
        if state.order != "age":
            notes.append(f"by {state.order}")
        if state.follow:
            notes.append("following the newest")
        self.set_title(" · ".join(notes))
        most_rows = self.app.size.height // 5
        if self.app.size.height < 30:
            most_rows = 3 if self.screen.name == "watch" and state.standings() else 5  # a race's result needs room
        height = max(2, min(len(state.listed), most_rows)) + 3
        if self.outer_size.height != height:
            self.styles.height = height
        empty = "No run fits the filter. Press / to change it." if state.runs else WELCOME
        self.has_emulator = any(run["emulator_score"] is not None for run in state.listed)
        self.has_tags = any(run["tags"] for run in state.listed)
        left_out = {"emulator": not self.has_emulator, "tags": not self.has_tags}
        columns = [column for column in COLUMNS if not left_out.get(column.title)]
        longest = max((len(run["name"]) + 1 + len(run["differs"]) for run in state.listed), default=0)
        columns[1] = columns[1]._replace(width=max(LABEL_WIDTHS[0], min(longest, LABEL_WIDTHS[1])))
        self.label_width = self._widths(columns).get(1, LABEL_WIDTHS[0])
        self.present(columns, len(state.listed), self._row, "" if state.online is None else empty)
        cut_note = "*: a time limit cut some games" if any(run["truncated"] for run in state.listed) else ""
        self.set_subtitle(" · ".join(filter(None, [cut_note, self.rows_out_of_sight()])))

    def _status(self, run: RunRow) -> str:
        state = listing.state(run)
        if state in ("starting", "compiling", "stalled"):
            seconds = self.state.waited(run)
            return f"{state} {seconds:.0f}s" if seconds < 100 else f"{state} {seconds // 60:.0f}m"
        return state + (" !" if run["error"] else "")

    def _sweep_row(self, run: RunRow, members: list[RunRow]) -> RunRow:
        """The progress of the sweep's active run, with the score of its best trial."""
        row = next((one for one in members if one["status"] == Status.RUNNING), members[-1]).copy()
        row["run_id"] = run["run_id"]
        row["name"] = f"+ {run['sweep']}: {len(members)} runs"
        row["score"] = self.state.best_trials[run["group"]].score
        row["differs"] = ""
        row["estimate"] = None
        row["emulator_score"] = None
        row["truncated"] = max(one["truncated"] or 0 for one in self.state.best_trials[run["group"]].runs)
        return row

    def _row(self, place: int) -> list[Cell]:
        run = self.state.listed[place]
        if members := self.state.folded(run):
            run = self._sweep_row(run, members)
        colour = self.state.colours[run["run_id"]]
        done = round(BAR * min(1, run["step"] / run["steps"]))
        pointer = ">" if place == self.cursor else " "
        return [
            (pointer + ("*" if run["run_id"] in self.state.pinned else ""), "bold"),
            (listing.shortened(listing.label(run), self.label_width), colour),
            str(run["group"]) if members else run["run_id"],
            (self._status(run), STATUS_COLOURS.get(run["phase"] or "") or STATUS_COLOURS.get(run["status"], "")),
            (("=" if self.state.options.ascii_only else "━") * done + "·" * (BAR - done), colour),
            listing.progress(run),
            listing.eta(run),
            (listing.score(run), "bold"),
            *([listing.emulator_score(run)] if self.has_emulator else []),
            listing.speed(run),
            f" {run['device']}",
            run["game_label"],
            " ".join(run["tags"]),
        ]

    def moved(self) -> None:
        self.state.choose(self.state.listed[self.cursor]["run_id"])
        self.state.follow = False
        self.state.changed()
