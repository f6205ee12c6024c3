"""A few lines about the selected run: a race's result, its evaluation, its tags and its note."""

from textual.content import Content

from smartpong.core.text import plain
from smartpong.protocol.answers import RunHistory, RunRow
from smartpong.protocol.requests import GetHistory
from smartpong_tui import race
from smartpong_tui.cache import Cache
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Panel

KEY = "bold $text-accent"


class Notice(Panel):
    """It has no height while it has nothing to say."""

    shows_when_empty = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.histories = Cache[RunHistory](state)
        self.text = Content()

    async def fetch(self) -> None:
        runs = [run for entrant in self.state.standings() for run in entrant.runs]
        await self.histories.update([GetHistory(run["run_id"], [race.CURVE], 1000, "seconds") for run in runs])
        self.show()

    def _next_steps(self, run: RunRow) -> Content:
        steps = [("P", "plays against it")] if run["two_sided"] else []
        if run["game"] == "pong":
            steps.append(("7", "maps its policy"))
        if not self.state.options.read_only:
            steps += [("e", "tries the emulator" if run["game"] == "pong" else "evaluates it"), ("f", "forks it")]
        return Content("  ").join(Content.assemble((key, KEY), f" {text}") for key, text in steps)

    def show(self) -> None:
        run = self.state.selected
        lines = []
        if run and self.screen.name == "watch" and (entrants := self.state.standings()):
            histories = {run_id: entry.answer for run_id, entry in self.histories.entries.items()}
            lines.append(Content.assemble((plain(race.verdict(entrants, histories)), "bold $text-success")))
            if run["run_id"] not in self.state.evaluating | self.state.evaluations:
                lines.append(self._next_steps(run))
        if run and (evaluation := (self.state.evaluations | self.state.evaluating).get(run["run_id"])):
            lines.append(Content(plain(evaluation)))
        if run:
            texts = {"Tags: ": " ".join(run["tags"]), "Note: ": run["note"].replace("\n", " ")}
            parts = [Content.assemble((title, "bold"), plain(text)) for title, text in texts.items() if text]
            lines.append(Content("  ").join(parts))
        text = Content("\n").join(line for line in lines if line)
        if not text.is_same(self.text):
            self.text = text
            self.set_class(bool(text), "has-text")
            self.refresh(layout=True)

    def render(self) -> Content:
        return self.text
