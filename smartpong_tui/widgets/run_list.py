"""The runs."""

from smartpong.core.status import Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunRow
from smartpong_tui.widgets.grid import Cell, Column, Grid

BAR = 10
COLUMNS = (
    Column("", 2),
    Column("run", 16, grow=24),
    Column("id", 8, rank=3),
    Column("status", 11),
    Column("progress", BAR, rank=5),
    Column("steps", 11, right=True, rank=1),
    Column("eta", 7, right=True, rank=2),
    Column("score", 8, right=True),
    Column("emulator", 8, right=True, rank=1),
    Column("steps/s", 7, right=True, rank=1),
    Column(" device", 8, rank=2),
    Column("game", 16, grow=12, rank=4),
)
STATUS_COLOURS: dict[str, str] = {Status.RUNNING: "#5faf5f", Status.FAILED: "#ff5f5f", Status.PAUSED: "#d78700"}
WELCOME = "No runs yet.\nPress n to start one, ? for all keys, or q to leave."


class RunList(Grid):
    has_emulator = False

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
        height = max(2, min(len(state.listed), 5 if self.app.size.height < 30 else self.app.size.height // 5)) + 3
        if self.outer_size.height != height:
            self.styles.height = height
        empty = "No run fits the filter. Press / to change it." if state.runs else WELCOME
        self.has_emulator = any(run["emulator_score"] is not None for run in state.listed)
        columns = [column for column in COLUMNS if self.has_emulator or column.title != "emulator"]
        self.set_subtitle("*: a time limit cut some games" if any(run["truncated"] for run in state.listed) else "")
        self.present(columns, len(state.listed), self._row, "" if state.online is None else empty)

    def _sweep_row(self, run: RunRow, members: list[RunRow]) -> RunRow:
        """The progress of the sweep's active run, with the score of its best trial."""
        row = next((one for one in members if one["status"] == Status.RUNNING), members[-1]).copy()
        row["run_id"] = run["run_id"]
        row["name"] = f"+ {run['sweep']}: {len(members)} runs"
        row["score"] = self.state.best_trials[run["group"]].score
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
            (run["name"], colour),
            str(run["group"]) if members else run["run_id"],
            (listing.state(run) + (" !" if run["error"] else ""), STATUS_COLOURS.get(run["status"], "")),
            (("=" if self.state.options.ascii_only else "━") * done + "·" * (BAR - done), colour),
            listing.progress(run),
            listing.eta(run),
            (listing.score(run), "bold"),
            *([listing.emulator_score(run)] if self.has_emulator else []),
            listing.speed(run),
            f" {run['device']}",
            run["game_label"],
        ]

    def moved(self) -> None:
        self.state.selected_id = self.state.listed[self.cursor]["run_id"]
        self.state.follow = False
        self.state.changed()
