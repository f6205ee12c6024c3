"""The runs."""

from smartpong.core import listing
from smartpong.core.status import Status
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
    Column("score", 7, right=True),
    Column("steps/s", 7, right=True, rank=1),
    Column(" device", 8, rank=2),
    Column("game", 16, grow=12, rank=4),
)
STATUS_COLOURS: dict[str, str] = {Status.RUNNING: "#5faf5f", Status.FAILED: "#ff5f5f", Status.PAUSED: "#d78700"}
WELCOME = "No runs yet.\nPress n to start one, ? for all keys, or q to leave."


class RunList(Grid):
    def show(self) -> None:
        state = self.state
        self.cursor = state.position or 0
        notes = [f"{self.cursor + 1}/{len(state.listed)}"] * bool(state.listed)
        notes += [f"filter: {state.filter}"] * bool(state.filter) + [f"by {state.order}"] * (state.order != "age")
        self.retitle(" · ".join(["Runs", *notes, *["following the newest"] * state.follow]))
        height = max(2, min(len(state.listed), 5 if self.app.size.height < 30 else self.app.size.height // 5)) + 3
        if self.outer_size.height != height:
            self.styles.height = height
        empty = "No run fits the filter. Press / to change it." if state.runs else WELCOME
        self.present(COLUMNS, len(state.listed), self._row, "" if state.online is None else empty)

    def _row(self, place: int) -> list[Cell]:
        run = self.state.listed[place]
        if members := self.state.folded(run):
            active = next((one for one in members if one["status"] == Status.RUNNING), members[-1])
            run = {**active, "run_id": run["run_id"], "name": f"+ {run['sweep']}: {len(members)} runs"} | {
                "score": run["score"],
                "estimate": None,
            }
        colour, done = self.state.colours[run["run_id"]], round(BAR * min(1, run["step"] / run["steps"]))
        pointer = ">" if place == self.cursor else " "
        return [
            (pointer + ("*" if run["run_id"] in self.state.pinned else ""), "bold"),
            (run["name"], colour),
            run["group"] if members else run["run_id"],
            (listing.state(run) + " !" * bool(run["error"]), STATUS_COLOURS.get(run["status"], "")),
            (("=" if self.dashboard.ascii_only else "━") * done + "·" * (BAR - done), colour),
            listing.progress(run),
            listing.eta(run),
            (listing.score(run), "bold"),
            listing.speed(run),
            f" {run['device']}",
            run["game_label"],
        ]

    def moved(self) -> None:
        self.state.selected_id, self.state.follow = self.state.listed[self.cursor]["run_id"], False
        self.dashboard.changed()
