"""What a worker tells the supervisor as it goes, a few times a second."""

import time
from collections import deque
from collections.abc import Mapping

from smartpong.store.checkpoints import Progress
from smartpong.store.curves import Row
from smartpong.worker.link import Link

INTERVAL = 0.2  # seconds
SPEED_SAMPLES = 10


class Telemetry:
    def __init__(self, link: Link, progress: Progress) -> None:
        self.link, self.progress = link, progress
        self.phase, self.step, self.pace = "starting", progress.step, 0.0
        self.rows: list[Row] = []
        self.samples: deque[tuple[float, int]] = deque(maxlen=SPEED_SAMPLES)  # (time, step)
        self.speed: float | None = None
        self.sent = 0.0

    def enter(self, phase: str) -> None:
        self.phase, self.step = phase, max(self.step, self.progress.step)
        self.samples.clear()
        self._send()

    def advance(self, step: int, pace: float) -> None:
        moved, self.step, self.pace, now = step != self.step, step, pace, time.monotonic()
        if moved and (not self.samples or now - self.samples[-1][0] >= INTERVAL):
            self.samples.append((now, step))
            if (began := self.samples[0])[0] < now:
                self.speed = (step - began[1]) / (now - began[0])
        if now - self.sent >= INTERVAL:
            self._send()

    def add_window(self, metrics: Mapping[str, float]) -> None:
        self.rows.append((self.progress.step, self.progress.seconds, metrics))

    def committed(self, progress: Progress) -> None:
        self.link.send("committed", step=progress.step, seconds=progress.seconds, score=progress.score)

    def _send(self) -> None:
        fields = {"phase": self.phase, "step": self.step, "seconds": self.progress.seconds, "pace": self.pace}
        self.link.send("progress", **fields, steps_per_s=self.speed, rows=self.rows)
        self.rows, self.sent = [], time.monotonic()
