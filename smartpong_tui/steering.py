"""What the keys that change runs do."""

import asyncio
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any

from textual.app import App, SuspendNotSupported

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.core.status import ACTIVE, Status
from smartpong.core.text import split_assignments, words_of
from smartpong.protocol import listing, requests
from smartpong.protocol.answers import RunRow
from smartpong.protocol.requests import Request
from smartpong_tui.screens.dialogs import Confirm, NewRun, Prompt
from smartpong_tui.state import State
from smartpong_tui.widgets.base import show_error
from smartpong_tui.widgets.replay import Replay

EVAL_POLL = 0.5
BAR = 20


class Steering:
    def __init__(self, app: App[None], state: State) -> None:
        self.app = app
        self.state = state

    async def _ask[A](self, request: Request[A]) -> A | None:
        """The answer, or None once the user has been told why there is none."""
        try:
            return await self.state.feed.ask(request)
        except SmartPongError as error:
            show_error(self.app, error)
            return None
        finally:
            self.state.changed()

    async def _select(self, run_id: str) -> None:
        await self.state.update_runs()
        self.state.filter = ""
        self.state.choose(run_id)
        self.state.arrange()

    async def new(self) -> None:
        async def start(text: str) -> None:
            preset, *words = words_of(text)
            answer = await self.state.feed.ask(requests.Train([preset], split_assignments(words)))
            await self._select(answer["runs"][0])
            self.state.has_chosen = len(answer["runs"]) == 1  # a race is followed
            if answer["warning"]:
                self.app.notify(answer["warning"], severity="warning", markup=False)

        if answer := await self._ask(requests.ListPresets()):
            self.app.push_screen(NewRun(answer["presets"], start))

    async def lift(self) -> None:
        paced = [run for run in self.state.runs.values() if run["pace"]]
        lifted = 0
        for run in paced:
            if await self._ask(requests.SetValues(run["run_id"], {"pace": 0})):
                lifted += 1
        self.app.notify(f"Paces lifted: {lifted} of {len(paced)}." if paced else "No run is paced.")

    def _word_for(self, run: RunRow) -> str:
        """A sweep's row stands for the whole sweep."""
        return str(run["group"]) if self.state.folded(run) else run["run_id"]

    async def pause(self, run: RunRow) -> None:
        is_active = any(one["status"] in ACTIVE for one in self.state.folded(run) or [run])
        if is_active and self.state.online:
            await self._ask(requests.Pause([self._word_for(run)]))
        elif answer := await self._ask(requests.Resume([self._word_for(run)])):
            for warning in {row["warning"] for row in answer["runs"]} - {""}:
                self.app.notify(warning, severity="warning", markup=False)

    async def stop(self, run: RunRow) -> None:
        await self._ask(requests.Stop([self._word_for(run)]))

    async def delete(self, run: RunRow) -> None:
        word = self._word_for(run)
        members = self.state.folded(run)
        what = f"the sweep {run['sweep']} of {len(members)} runs" if members else run["name"]
        question = f"Delete {what} ({word}) with all its episodes and checkpoints?"

        def answered(agreed: bool | None) -> None:
            if agreed:
                self.app.run_worker(self._ask(requests.Remove([word])))

        self.app.push_screen(Confirm("Delete", question), answered)

    def _prompt_for(self, heading: str, note: str, text: str, request: Callable[[str], requests.Annotate]) -> None:
        async def submit(typed: str) -> None:
            await self.state.feed.ask(request(typed))
            self.state.changed()

        self.app.push_screen(Prompt(heading, note, submit, text))

    async def rename(self, run: RunRow) -> None:
        self._prompt_for(
            "Rename", "The run's name:", run["name"], lambda text: requests.Annotate(run["run_id"], name=text)
        )

    async def tag(self, run: RunRow) -> None:
        note = "Its tags, with spaces between. / filters by them:"
        self._prompt_for(
            "Tags", note, shlex.join(run["tags"]), lambda text: requests.Annotate(run["run_id"], tags=words_of(text))
        )

    async def note(self, run: RunRow) -> None:
        self._prompt_for(
            "Note", "A note on the run:", run["note"], lambda text: requests.Annotate(run["run_id"], note=text)
        )

    def play(self, run: RunRow) -> None:
        """Hands the terminal to `smartpong play`, which needs torch."""
        if not (run["two_sided"] and run["step"]):
            self.app.notify("You can play against a run of Pong or classic, once it has trained.")
            return
        step = self._picked_step(run)
        words = [run["run_id"]]
        words += [] if step is None else [f"--step={step}"]
        words += ["--ascii"] if self.state.options.ascii_only else []
        own_handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the game
        try:
            with self.app.suspend():
                status = subprocess.call(self.state.feed.source.play_command(*words))
        except SuspendNotSupported:
            status = 1
        finally:
            signal.signal(signal.SIGINT, own_handler)
        if status not in (0, -signal.SIGINT, 128 + signal.SIGINT):
            self.app.notify(
                f"`smartpong play {run['run_id']}` failed. Run it to see why.", severity="error", markup=False
            )

    def _picked_step(self, run: RunRow) -> int | None:
        """The step of the kept game that the user has gone back to, which is also a checkpoint's."""
        for replay in self.app.screen_stack[0].query(Replay):
            if not replay.has_class("passive") and replay.clip and replay.clip.run_id == run["run_id"]:
                return replay.picked_step
        return None

    async def _fork(self, run: RunRow, overrides: Mapping[str, Any], step: int | None) -> None:
        answer = await self.state.feed.ask(requests.Fork(run["run_id"], dict(overrides), step))
        if answer["warning"]:
            self.app.notify(answer["warning"], severity="warning", markup=False)
        await self._select(answer["run"])

    async def fork(self, run: RunRow) -> None:
        step = self._picked_step(run)
        default = "its middle checkpoint" if run["status"] == Status.FINISHED else "its latest checkpoint"
        origin = default if step is None else f"step {compact(step)}"
        note = f"Branch {run['name']} from {origin}, with changes such as gamma=0.9:"
        self.app.push_screen(
            Prompt("Fork", note, lambda text: self._fork(run, split_assignments(words_of(text)), step))
        )

    def offer_fork(self, run: RunRow, reason: str, overrides: Mapping[str, Any]) -> None:
        async def answered(agreed: bool | None) -> None:
            try:
                if agreed:
                    await self._fork(run, overrides, None)
            except SmartPongError as error:
                show_error(self.app, error)

        change = " ".join(f"{key}={value}" for key, value in overrides.items())
        self.app.push_screen(Confirm("Fork", f"{reason}. Fork {run['name']} with {change}?"), answered)

    async def evaluate(self, run: RunRow) -> None:
        run_id = run["run_id"]
        if run_id in self.state.evaluating:
            return
        began = time.monotonic()
        self.state.evaluating[run_id] = "Evaluating"
        request = requests.Evaluate(run_id, self._picked_step(run))
        while (progress := await self._ask(request)) and progress["result"] is None:
            done = round(BAR * progress["fraction"])
            bar = f"{'━' * done}{'·' * (BAR - done)} {progress['fraction']:.0%}"
            self.state.evaluating[run_id] = f"Evaluating {bar}, {time.monotonic() - began:.0f} s"
            await asyncio.sleep(EVAL_POLL)
        del self.state.evaluating[run_id]
        if progress and (result := progress["result"]):
            games = f"{len(result['scores'])} games of {result['replay']['game_label']}"
            games += listing.cut_note(result["truncated"])
            text = f"At step {compact(result['replay']['step'] or 0)} it scores {result['score']:.1f} over {games}."
            self.state.evaluations[run_id] = text
            if self.state.selected_id != run_id:
                self.app.notify(f"{listing.label(run)}: {text}", markup=False)
            self.state.changed()
            replays = self.app.screen_stack[0].query(Replay)
            if self.state.selected_id == run_id and replays:
                replays.last().show_evaluation(run_id, result["replay"])
