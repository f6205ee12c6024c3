"""A game at true speed, with what the policy made of each moment."""

import time

from textual import events

from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.protocol.answers import RunReplay, RunRow
from smartpong.protocol.requests import GetReplay
from smartpong_tui import picture
from smartpong_tui.cache import Cache
from smartpong_tui.cells import Cells
from smartpong_tui.clip import Clip
from smartpong_tui.state import State
from smartpong_tui.widgets.base import Canvas, Panel

FRAME_RATE = 20
OUTPUT_RATE = 5  # times a second: faster numbers cannot be read, and cost bandwidth
SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
BARS = " ▁▂▃▄▅▆▇█"
OUTPUT_WIDTH = 19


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
        if (is_other or is_used_up) and await self.replays.update([request], again=is_other):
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
        self.show()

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
            cells.centre("No play yet" if run and clip and clip.run_id == run["run_id"] else "", self.muted)
            self.set_title("Replay")
            self.set_subtitle("")
            self.present(cells)
            return
        if not playing or self.outputs.width != width or time.monotonic() - self.outputs_at > 1 / OUTPUT_RATE:
            self.outputs = self._outputs(clip, self.state.colours[run["run_id"]])
            self.outputs_at = time.monotonic()
        scene = clip.scene()
        room = height - self.outputs.height
        columns, rows = picture.fit(scene, width, room)
        court = picture.draw(scene, columns, rows, self.state.options.ascii_only or self.app.no_color)
        cells.paste((width - columns) // 2, (room - rows) // 2, court)
        cells.paste(0, room, self.outputs)
        self.present(cells)

        when = "live" if clip.live else f"step {compact(clip.replay['step'] or 0)}"
        self.set_title(f"{clip.replay['game_label']} · {when}" if self.shows_evaluation else f"{when} · {run['name']}")
        notes = []
        if self.paused:
            notes.append("paused")
        elif clip.ended and not clip.live:
            notes.append("space replays")
        if self.speed != 1:
            notes.append(f"x{self.speed:g}")
        self.set_subtitle(" · ".join([*notes, clip.replay["outputs"]]))

    def _outputs(self, clip: Clip, colour: str) -> Cells:
        """A scrubber, then a bar for each action. Where rows are scarce, each bar is one character."""
        width, height = self.size
        names = clip.replay["actions"]
        frame = clip.frame
        low, high = (min(frame.outputs), max(frame.outputs)) if clip.replay["outputs"] == "Q" else (0, 1)
        fractions = [(value - low) / (high - low or 1) for value in frame.outputs]
        across = max(1, min(3, width // OUTPUT_WIDTH))
        rows = -(-len(names) // across)
        roomy = rows <= height // 5
        cells = Cells(width, 1 + (rows if roomy else 1))
        muted = self.muted
        done = round(clip.position / max(1, len(clip.frames) - 1) * (width - 1))
        cells.write(0, 0, "─" * width, muted)
        cells.write(0, 0, "━" * done + ("o" if self.state.options.ascii_only else "●"), colour)
        if not roomy:
            ramp = " ..::==##" if self.state.options.ascii_only else BARS
            cells.write(0, 1, "".join(ramp[max(1, round(fraction * 8))] for fraction in fractions), muted)
            cells.write(frame.action, 1, ramp[max(1, round(fractions[frame.action] * 8))], colour)
            cells.write(len(names) + 1, 1, f"{names[frame.action]} {frame.outputs[frame.action]:.2f}", colour)
            return cells
        for action, (name, value, fraction) in enumerate(zip(names, frame.outputs, fractions, strict=True)):
            size = width // across
            bar = ("#" if self.state.options.ascii_only else "■") * round(fraction * max(0, size - OUTPUT_WIDTH + 1))
            text = f"{'>' if action == frame.action else ' '}{name[:9]:9} {value:5.2f} {bar}"
            cells.write(
                action // rows * size, 1 + action % rows, text[:size], colour if action == frame.action else muted
            )
        return cells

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
