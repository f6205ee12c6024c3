"""A game at true speed, with what the policy made of each moment."""

import time

from textual import events

from smartpong.core.numbers import compact
from smartpong.core.playable import Players
from smartpong.core.status import Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunReplay, RunRow
from smartpong.protocol.requests import GetReplay
from smartpong_tui import court, picture, replay_readout
from smartpong_tui.cache import Cache
from smartpong_tui.cells import Cells
from smartpong_tui.clip import Clip
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

FRAME_RATE = 20
OUTPUT_RATE = 5  # times a second: faster numbers cannot be read, and cost bandwidth
SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)


class Replay(Panel, Canvas):
    """Shows the selected run's latest play. `earlier` shows instead a pinned run's, or its own first kept game."""

    def __init__(self, state: State, *, earlier: bool = False) -> None:
        super().__init__(state)
        self.earlier = earlier
        self.replays = Cache[RunReplay](state)
        self.clip: Clip | None = None
        self.picked_step: int | None = None
        self.shows_evaluation = False
        self.wanted_live = False  # when the clip was fetched
        self.paused = False
        self.shows_seen = False
        self.speed = 1.0
        self.ticked = 0.0
        self.outputs = Cells(0, 0)
        self.outputs_at = 0.0

    def on_mount(self) -> None:
        self.timer = self.set_interval(1 / FRAME_RATE, self._tick, pause=True)

    def _subject(self) -> tuple[RunRow | None, int | None]:
        """The run and the step to show."""
        if not self.earlier:
            return self.state.selected, self.picked_step
        if others := [run_id for run_id in self.state.pinned if run_id != self.state.selected_id]:
            return self.state.runs[others[-1]], self.picked_step
        return self.state.selected, self.picked_step or 0

    async def fetch(self) -> None:
        run = self._subject()[0]
        if self.clip and (not run or self.clip.run_id != run["run_id"]):
            self.clip = None
            self.picked_step = None
            self.shows_evaluation = False
            self.replays.forget()
        run, step = self._subject()
        if run and not self.shows_evaluation:
            await self._fetch_clip(run, step)
        self.show()

    async def _fetch_clip(self, run: RunRow, step: int | None) -> None:
        """A clip that is playing is replaced only if the user wants another, or the run has started or stopped."""
        request = GetReplay(run["run_id"], step)
        wants_live = run["status"] == Status.RUNNING and step is None
        clip = self.clip
        is_other = request != self.replays.request_of(run["run_id"]) or wants_live != self.wanted_live
        is_used_up = not clip or not clip.frames or (wants_live and not self.paused and (clip.ended or not clip.live))
        is_previewed = wants_live and run["phase"] == "compiling"  # its play goes on, though its row stays the same
        if (is_other or is_used_up) and await self.replays.update([request], again=is_other or is_previewed):
            replay = self.replays.get(run["run_id"])
            if replay and not self.shows_evaluation:
                self.clip = Clip(run["run_id"], replay, after=clip)
                self.wanted_live = wants_live

    def show_evaluation(self, run_id: str, replay: RunReplay) -> None:
        """Until another step or run is picked."""
        self.clip = Clip(run_id, replay)
        self.shows_evaluation = True
        self.paused = False
        self.replays.forget()
        self.show()

    def _tick(self) -> None:
        now = time.monotonic()
        if self.clip and self.screen.is_active:
            self.clip.move(min(now - self.ticked, 0.25) * self.speed * self.clip.replay["speed"])
            if self.clip.ended and self.clip.live:
                self.state.changed()
        self.ticked = now
        self.redraw()

    def show(self) -> None:
        clip = self.clip
        width, height = self.size
        run = self._subject()[0]
        playing = bool(clip and not clip.ended and not self.paused and self.screen.is_active)
        if playing:
            self.timer.resume()
        else:
            self.timer.pause()
        cells = Cells(width, height)
        if not clip or not clip.frames or not run or clip.run_id != run["run_id"] or height < 4:
            is_known = run and clip and clip.run_id == run["run_id"]
            why = "This game draws no picture" if run and run["status"] == Status.FINISHED else "No play yet"
            cells.centre(why if is_known else "", self.muted)
            self.set_title("Replay")
            self.set_subtitle("")
            self.present(cells)
            return
        if not playing or self.outputs.width != width or time.monotonic() - self.outputs_at > 1 / OUTPUT_RATE:
            self.outputs = replay_readout.draw(
                clip, width, height, self.state.colours[run["run_id"]], self.muted, self.state.options.ascii_only
            )
            self.outputs_at = time.monotonic()
        room = height - self.outputs.height
        game = self._draw_game(clip, run, width, room)
        cells.paste((width - game.width) // 2, (room - game.height) // 2, game)
        cells.paste(0, room, self.outputs)
        self.present(cells)

        when = "live" if clip.live else f"step {compact(clip.replay['step'] or 0)}"
        if clip.live and not run["step"]:
            when = "untrained"
        self.set_title(
            f"{clip.replay['game_label']} · {when}" if self.shows_evaluation else f"{when} · {listing.label(run)}"
        )
        notes = []
        if self.paused:
            notes.append("paused")
        elif clip.ended and not clip.live:
            notes.append("space replays")
        if clip.scene().seen:
            notes.append("i: the game" if self.shows_seen else "i: what it sees")
        if self.speed != 1:
            notes.append(f"x{self.speed:g}")
        self.set_subtitle(" · ".join([*notes, clip.replay["outputs"]]))

    def _draw_game(self, clip: Clip, run: RunRow, width: int, height: int) -> Cells:
        scene = clip.scene()
        is_plain = self.state.options.ascii_only or self.app.no_color
        if self.shows_seen and scene.seen:
            scene = scene.as_seen()
        elif run["two_sided"] and court.is_court(scene) and height > 4:
            players = Players("computer", run["name"].removeprefix("pong-"))
            style = court.Style(self.muted, self.state.options.ascii_only)
            return court.draw(scene, clip.earlier_scenes(), players, *court.fit(scene, width, height), style)
        return picture.draw(scene, *picture.fit(scene, width, height), is_plain)

    def toggle_seen(self) -> None:
        self.shows_seen = not self.shows_seen

    def toggle(self) -> None:
        if self.clip and self.clip.ended and not self.clip.live:
            self.clip.position = 0
            self.paused = False
        else:
            self.paused = not self.paused

    def step(self, frames: int) -> None:
        if self.clip:
            self.paused = True
            self.clip.position = int(self.clip.position)
            self.clip.move(frames)

    def scrub(self, fraction: float) -> None:
        if self.clip:
            self.clip.move(fraction * len(self.clip.frames))

    def faster(self, notches: int) -> None:
        self.speed = SPEEDS[max(0, min(len(SPEEDS) - 1, SPEEDS.index(self.speed) + notches))]

    def travel(self, direction: int) -> None:
        """To the kept game before or after this one. After the last comes live play."""
        if not self.clip or not (kept := self.clip.replay["kept"]):
            return
        now = self.clip.replay["step"] if self.picked_step is None else self.picked_step
        place = (kept.index(now) if now is not None and now in kept else len(kept)) + direction
        self.picked_step = kept[min(max(0, place), len(kept) - 1)] if place < len(kept) or self.earlier else None
        self.shows_evaluation = False

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.clip and offset and offset.y == self.size.height - self.outputs.height:
            self.clip.position = 0
            self.scrub(offset.x / max(1, self.size.width - 1))
        else:
            self.toggle()
        self.show()
