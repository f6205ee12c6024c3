"""A `smartpong` command in the background, so that whoever asks for its result needs no torch."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home

SMARTPONG = (sys.executable, "-P", "-m", "smartpong")
PROGRESS_VARIABLE = "SMARTPONG_PROGRESS_FILE"  # a command that finds it keeps that file's size at its percent done


class BackgroundCommand:
    def __init__(self, home: Home, *words: str) -> None:
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.progress_file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*SMARTPONG, *words],
            env=os.environ | {"SMARTPONG_HOME": str(home.path), PROGRESS_VARIABLE: self.progress_file.name},
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.errors,
        )

    @property
    def done(self) -> bool:
        return self.process.poll() is not None

    @property
    def progress(self) -> float:
        return os.fstat(self.progress_file.fileno()).st_size / 100

    def cancel(self) -> None:
        self.process.kill()
        self.process.wait()

    def result(self) -> Any:
        """The JSON that it printed."""
        with self.output, self.errors, self.progress_file:
            self.output.seek(0)
            self.errors.seek(0)
            if self.process.returncode:
                raise SmartPongError(self.errors.read().decode(errors="replace")[-400:].removeprefix("error: ").strip())
            return json.load(self.output)
