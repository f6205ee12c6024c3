"""What the keys that change runs do."""

from __future__ import annotations

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.core.status import ACTIVE, Status
from smartpong.core.text import split_assignments
from smartpong.protocol.wire import Message
from smartpong_tui.screens.dialogs import Confirm, NewRun, Prompt
from smartpong_tui.widgets.replay import Replay

if TYPE_CHECKING:
    from smartpong_tui.app import Dashboard

JUDGE_POLL = 0.5


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SmartPongError(f"{error}.") from None


class Steering:
    def __init__(self, app: Dashboard) -> None:
        self.app = app
        self.judging: set[str] = set()
        self.undo_stack: dict[str, list[Message]] = defaultdict(list)  # by run: parameters as they were before edits

    async def request(self, op: str, **arguments: Any) -> Message | None:
        """The answer, or None once the user has been told why there is none."""
        try:
            return await self.app.feed.ask(op, **arguments)
        except SmartPongError as error:
            self.app.complain(error)
            return None
        finally:
            self.app.changed()

    async def _select(self, run_id: str) -> None:
        await self.app.poll()
        self.app.state.filter, self.app.state.selected_id = "", run_id
        self.app.state.arrange()

    async def new(self) -> None:
        async def start(text: str) -> None:
            preset, *words = words_of(text)
            answer = await self.app.feed.ask("start", config=preset, overrides=split_assignments(words))
            await self._select(answer["runs"][0])

        if answer := await self.request("presets"):
            self.app.push_screen(NewRun(answer["presets"], start))

    async def lift(self) -> None:
        paced = [run for run in self.app.state.runs.values() if run["pace"]]
        lifted = [await self.request("set", run=run["run_id"], values={"pace": 0}) for run in paced]
        self.app.notify(f"Paces lifted: {sum(map(bool, lifted))} of {len(paced)}." if paced else "No run is paced.")

    def _named(self, run: Message) -> list[str]:
        """A sweep's row stands for the whole sweep."""
        return [run["group"] if self.app.state.folded(run) else run["run_id"]]

    async def pause(self, run: Message) -> None:
        active = any(one["status"] in ACTIVE for one in self.app.state.folded(run) or [run])
        await self.request("pause" if active and self.app.state.online else "resume", runs=self._named(run))

    async def stop(self, run: Message) -> None:
        await self.request("stop", runs=self._named(run))

    async def delete(self, run: Message) -> None:
        named, members = self._named(run), self.app.state.folded(run)
        what = f"the sweep {run['sweep']} of {len(members)} runs" if members else run["name"]
        question = f"Delete {what} ({named[0]}) with all its episodes and checkpoints?"
        if await self.app.push_screen_wait(Confirm("Delete", question)):
            await self.request("rm", runs=named)

    def _moment(self, run: Message) -> int | None:
        """The step of the kept game that the user has gone back to, which is also a checkpoint's."""
        replays = self.app.view.query(Replay).exclude(".passive")
        return next((one.moment for one in replays if one.reel and one.reel.run_id == run["run_id"]), None)

    async def _fork(self, run: Message, overrides: Mapping[str, Any], step: int | None) -> None:
        await self._select((await self.app.feed.ask("fork", run=run["run_id"], step=step, overrides=overrides))["run"])

    async def fork(self, run: Message) -> None:
        step = self._moment(run)
        default = "its middle checkpoint" if run["status"] == Status.FINISHED else "its latest checkpoint"
        origin = default if step is None else f"step {compact(step)}"
        note = f"Branch {run['name']} from {origin}, with changes such as gamma=0.9:"
        self.app.push_screen(
            Prompt("Fork", note, lambda text: self._fork(run, split_assignments(words_of(text)), step))
        )

    def offer_fork(self, run: Message, reason: str, overrides: Mapping[str, Any]) -> None:
        async def answered(agreed: bool | None) -> None:
            try:
                if agreed:
                    await self._fork(run, overrides, None)
            except SmartPongError as error:
                self.app.complain(error)

        change = " ".join(f"{key}={value}" for key, value in overrides.items())
        self.app.push_screen(Confirm("Fork", f"{reason}. Fork {run['name']} with {change}?"), answered)

    async def judge(self, run: Message) -> None:
        if run["run_id"] in self.judging:
            return
        self.judging.add(run["run_id"])
        self.app.notify(f"Judging {run['name']}: its game will appear in the replay.", markup=False)
        run_id, step = run["run_id"], self._moment(run)
        while (answer := await self.request("judge", run=run_id, step=step)) == {}:
            await asyncio.sleep(JUDGE_POLL)
        self.judging.remove(run_id)
        if answer:
            games = f"{len(answer['scores'])} games of {answer['game_label']}"
            verdict = f"{run['name']} scores {answer['score']:.1f} over {games}."
            self.app.notify(verdict, markup=False, timeout=15)
            if self.app.state.selected_id == run_id and self.app.view.query(Replay):
                self.app.view.query(Replay).last().exhibit(run_id, answer)
