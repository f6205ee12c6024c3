"""`smartpong eval` in the background, so that whoever asks for it needs no torch."""

import json
import os
import subprocess
import sys
import tempfile
from typing import TypedDict

from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.scene import Frame

EPISODES = 10


class Printed(TypedDict):
    """The part of the command's JSON that is used."""

    step: int
    game_label: str
    score: float
    truncated: float
    scores: list[float]
    frames: list[Frame]


class BackgroundEval:
    def __init__(self, home: Home, run_id: str, step: int | None) -> None:
        options = [f"--episodes={EPISODES}", "--json", "--frames", *([] if step is None else [f"--step={step}"])]
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "smartpong", "eval", *options, "--", run_id],
            env=os.environ | {"SMARTPONG_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.errors,
        )

    @property
    def done(self) -> bool:
        return self.process.poll() is not None

    def result(self) -> Printed:
        with self.output, self.errors:
            self.output.seek(0)
            self.errors.seek(0)
            if self.process.returncode:
                raise SmartPongError(self.errors.read().decode(errors="replace")[-400:].removeprefix("error: ").strip())
            return json.load(self.output)
