"""What a worker tells the supervisor as it goes, a few times a second."""

import time
from collections import deque
from collections.abc import Mapping

from smartpong.protocol.worker_messages import Committed, MetricsRow, Progressed
from smartpong.store.checkpoints import Progress
from smartpong.worker.link import Link

INTERVAL = 0.2  # seconds
SPEED_SAMPLES = 10


class Telemetry:
    def __init__(self, link: Link, progress: Progress) -> None:
        self.link = link
        self.progress = progress
        self.phase = "starting"
        self.step = progress.step
        self.pace = 0.0
        self.rows: list[MetricsRow] = []
        self.samples: deque[tuple[float, int]] = deque(maxlen=SPEED_SAMPLES)  # (time, step)
        self.speed: float | None = None
        self.sent = 0.0

    def enter(self, phase: str) -> None:
        self.phase = phase
        self.step = max(self.step, self.progress.step)
        self.samples.clear()
        self._send()

    def advance(self, step: int, pace: float) -> None:
        now = time.monotonic()
        moved = step != self.step
        self.step = step
        self.pace = pace
        if moved and (not self.samples or now - self.samples[-1][0] >= INTERVAL):
            self.samples.append((now, step))
            first_time, first_step = self.samples[0]
            if first_time < now:
                self.speed = (step - first_step) / (now - first_time)
        self.show_life()

    def show_life(self) -> None:
        if time.monotonic() - self.sent >= INTERVAL:
            self._send()

    def add_window(self, metrics: Mapping[str, float]) -> None:
        self.rows.append((self.progress.step, self.progress.seconds, metrics))

    def committed(self, progress: Progress) -> None:
        self.link.send(Committed(progress.step, progress.seconds, progress.score, progress.truncated, progress.scores))

    def _send(self) -> None:
        message = Progressed(
            phase=self.phase,
            step=self.step,
            seconds=self.progress.seconds,
            pace=self.pace,
            steps_per_s=self.speed,
            rows=self.rows,
        )
        self.link.send(message)
        self.rows = []
        self.sent = time.monotonic()
