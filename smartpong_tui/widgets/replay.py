"""A game at true speed, with what the policy made of each moment."""

import time

from textual import events

from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.protocol.wire import Message
from smartpong_tui import picture
from smartpong_tui.cells import Cells
from smartpong_tui.reel import Reel
from smartpong_tui.widgets.base import Canvas

FRAME_RATE = 20
OUTPUT_RATE = 5  # times a second: faster numbers cannot be read, and cost bandwidth
SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
BARS = " ▁▂▃▄▅▆▇█"
OUTPUT_WIDTH = 19


class Replay(Canvas):
    """Shows the selected run's latest play. `earlier` shows instead a pinned run's, or its own first kept game."""

    def __init__(self, *, earlier: bool = False) -> None:
        super().__init__()
        self.earlier = earlier
        self.reel: Reel | None = None
        self.moment: int | None = None  # the step that the user picked
        self.judged: Message | None = None
        self.asked: object = None
        self.paused, self.speed, self.ticked = False, 1.0, 0.0
        self.outputs, self.outputs_at = Cells(0, 0), 0.0

    def on_mount(self) -> None:
        self.timer = self.set_interval(1 / FRAME_RATE, self._tick, pause=True)

    def _subject(self) -> tuple[Message | None, int | None]:
        selected = self.state.selected
        if self.earlier and (others := [one for one in self.state.pinned if one != self.state.selected_id]):
            return self.state.runs[others[-1]], self.moment
        return selected, 0 if self.earlier and self.moment is None else self.moment

    async def fetch(self) -> None:
        run, moment = self._subject()
        reel = self.reel
        if reel and (not run or reel.run_id != run["run_id"]):
            self.reel = reel = self.moment = self.judged = None
            run, moment = self._subject()
        if run and not (self.judged and reel and reel.replay is self.judged):
            watching = run["status"] == Status.RUNNING and moment is None
            hungry = not reel or not reel.frames or (watching and not self.paused and (reel.ended or not reel.live))
            key = (run["run_id"], moment, watching, self.state.revisions[run["run_id"]] if hungry else None)
            if not self.asked or key[:3] != self.asked[:3] or (hungry and key != self.asked) or not reel:  # type: ignore[index]
                self.reel = Reel(
                    run["run_id"], await self.dashboard.feed.ask("replay", run=run["run_id"], step=moment), reel
                )
                self.asked = key
        self.show()

    def exhibit(self, run_id: str, replay: Message) -> None:
        """Shows a judged game until another moment or run is picked."""
        self.judged, self.reel, self.paused, self.asked = replay, Reel(run_id, replay), False, None
        self.show()

    def _tick(self) -> None:
        now = time.monotonic()
        if self.reel and self.screen.is_active:
            self.reel.move(min(now - self.ticked, 0.25) * self.speed * self.reel.replay["speed"])
            if self.reel.ended and self.reel.live:
                self.dashboard.changed()
        self.ticked = now
        self.show()

    def show(self) -> None:
        reel, (width, height), run = self.reel, self.size, self._subject()[0]
        playing = bool(reel and not reel.ended and not self.paused and self.screen.is_active)
        (self.timer.resume if playing else self.timer.pause)()
        cells = Cells(width, height)
        if not reel or not reel.frames or not run or reel.run_id != run["run_id"] or height < 4:
            cells.centre("No play yet" if run and reel and reel.run_id == run["run_id"] else "", self.muted)
            self.retitle("Replay")
            self.retitle("", subtitle=True)
            self.present(cells)
            return
        if not playing or self.outputs.width != width or time.monotonic() - self.outputs_at > 1 / OUTPUT_RATE:
            self.outputs, self.outputs_at = self._outputs(reel, self.state.colours[run["run_id"]]), time.monotonic()
        scene, room = reel.scene(), height - self.outputs.height
        columns, rows = picture.fit(scene, width, room)
        court = picture.draw(scene, columns, rows, self.dashboard.ascii_only or self.app.no_color)
        cells.paste((width - columns) // 2, (room - rows) // 2, court)
        cells.paste(0, room, self.outputs)
        self.present(cells)

        when = "live" if reel.live else f"step {compact(reel.replay['step'])}"
        self.retitle(
            f"{reel.replay['game_label']} · {when}" if reel.replay is self.judged else f"{when} · {run['name']}"
        )
        state = "paused" if self.paused else "space replays" if reel.ended and not reel.live else ""
        notes = [state, f"x{self.speed:g}" * (self.speed != 1), reel.replay["outputs"]]
        self.retitle(" · ".join(filter(None, notes)), subtitle=True)

    def _outputs(self, reel: Reel, colour: str) -> Cells:
        """A scrubber, then a bar for each action. Where rows are scarce, each bar is one character."""
        (width, height), names, frame = self.size, reel.replay["actions"], reel.frame
        low, high = (min(frame.outputs), max(frame.outputs)) if reel.replay["outputs"] == "Q" else (0, 1)
        shares = [(value - low) / (high - low or 1) for value in frame.outputs]
        across = max(1, min(3, width // OUTPUT_WIDTH))
        rows = -(-len(names) // across)
        roomy = rows <= height // 5
        cells, muted = Cells(width, 1 + (rows if roomy else 1)), self.muted
        done = round(reel.position / max(1, len(reel.frames) - 1) * (width - 1))
        cells.write(0, 0, "─" * width, muted)
        cells.write(0, 0, "━" * done + ("o" if self.dashboard.ascii_only else "●"), colour)
        if not roomy:
            ramp = " ..::==##" if self.dashboard.ascii_only else BARS
            cells.write(0, 1, "".join(ramp[max(1, round(share * 8))] for share in shares), muted)
            cells.write(frame.action, 1, ramp[max(1, round(shares[frame.action] * 8))], colour)
            cells.write(len(names) + 1, 1, f"{names[frame.action]} {frame.outputs[frame.action]:.2f}", colour)
        for action, (name, value, share) in enumerate(zip(names, frame.outputs, shares, strict=True) if roomy else ()):
            size = width // across
            bar = ("#" if self.dashboard.ascii_only else "■") * round(share * max(0, size - OUTPUT_WIDTH + 1))
            text = f"{'>' if action == frame.action else ' '}{name[:9]:9} {value:5.2f} {bar}"
            cells.write(
                action // rows * size, 1 + action % rows, text[:size], colour if action == frame.action else muted
            )
        return cells

    def toggle(self) -> None:
        if self.reel and self.reel.ended and not self.reel.live:
            self.reel.position, self.paused = 0, False
        else:
            self.paused = not self.paused

    def step(self, frames: int) -> None:
        if self.reel:
            self.paused, self.reel.position = True, int(self.reel.position)
            self.reel.move(frames)

    def scrub(self, share: float) -> None:
        if self.reel:
            self.reel.move(share * len(self.reel.frames))

    def faster(self, notches: int) -> None:
        self.speed = SPEEDS[max(0, min(len(SPEEDS) - 1, SPEEDS.index(self.speed) + notches))]

    def travel(self, direction: int) -> None:
        """To the kept game before or after this one. After the last comes live play."""
        if not self.reel or not (kept := self.reel.replay["kept"]):
            return
        now = self.reel.replay["step"] if self.moment is None else self.moment
        place = (kept.index(now) if now in kept else len(kept)) + direction
        self.moment = kept[min(max(0, place), len(kept) - 1)] if place < len(kept) or self.earlier else None
        self.judged = None

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.reel and offset and offset.y == self.size.height - self.outputs.height:
            self.reel.position = 0
            self.scrub(offset.x / max(1, self.size.width - 1))
        else:
            self.toggle()
        self.show()
