"""The charted runs side by side, with only the parameters in which they differ."""

from smartpong.core.numbers import duration
from smartpong.protocol import listing
from smartpong.protocol.answers import RunDetails, RunRow
from smartpong.protocol.requests import ShowRun
from smartpong_tui.cache import Cache
from smartpong_tui.state import State
from smartpong_tui.widgets.grid import Cell, Column, Grid

LABEL_WIDTH, RUN_WIDTH = 18, 17


class Comparison(Grid):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.details = Cache[RunDetails](state)
        self.first = 0  # the first run on screen, when not all fit

    async def fetch(self) -> None:
        await self.details.update([ShowRun(run["run_id"]) for run in self.state.compared()])
        self.show()

    def _show_leaderboard(self, run: RunRow) -> None:
        rows = listing.leaderboard(self.state.sweeps[run["group"]])
        widths = ((4, 0), (16, 50), (8, 0), (10, 0), (11, 0), (8, 0))
        columns = [Column(title.lower(), *width) for title, width in zip(listing.LEADERBOARD, widths, strict=True)]
        self.present(columns, len(rows), rows.__getitem__)
        self.set_title(f"Leaderboard of {run['sweep']} on {run['game_label']}")
        self.set_subtitle("l lists its runs")

    def show(self) -> None:
        if self.state.selected and self.state.folded(self.state.selected):
            self._show_leaderboard(self.state.selected)
            return
        runs = [details for run in self.state.compared() if (details := self.details.get(run["run_id"]))]
        settings = [
            {"agent": run["agent"], "game": run["game_label"]}
            | {one["key"]: one["brief"] for one in run["parameters"] if one["applies"]}
            for run in runs
        ]
        rows: list[list[Cell]] = [
            ["id", *(run["run_id"] for run in runs)],
            [("score", "bold"), *((listing.score(run), "bold") for run in runs)],
            ["training time", *(duration(run["seconds"]) for run in runs)],
            ["steps/s", *map(listing.speed, runs)],
        ]
        if any(run["emulator_score"] is not None for run in runs):
            rows.insert(2, ["real emulator", *map(listing.emulator_score, runs)])
        for key in dict.fromkeys(key for values in settings for key in values if key != "name"):
            if len({values[key] for values in settings if key in values}) > 1:
                rows.append([key, *(values.get(key, "") for values in settings)])
        fit = max(1, (self.size.width - LABEL_WIDTH) // (RUN_WIDTH + 1))
        self.first = max(0, min(self.first, len(runs) - fit))
        chosen = slice(self.first, self.first + fit)
        width = max(RUN_WIDTH, min(30, (self.size.width - LABEL_WIDTH) // max(1, len(runs[chosen])) - 1))
        columns = [
            Column("", LABEL_WIDTH),
            *(Column(listing.shortened(listing.label(run), width), width) for run in runs[chosen]),
        ]
        empty = "Pin runs with v to compare them with the selected one."
        self.present(
            columns, len(rows) if len(runs) > 1 else 0, lambda place: [rows[place][0], *rows[place][1:][chosen]], empty
        )
        self.set_title("What differs")
        self.set_subtitle(f"left and right show the other {len(runs) - fit}" if len(runs) > fit else "")
