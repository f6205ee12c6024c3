"""The folder that holds a user's runs, and where things lie in it."""

import os
import socket
from pathlib import Path

import platformdirs

from smartpong.core.errors import SmartPongError


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("SMARTPONG_HOME") or platformdirs.user_data_path("smartpong")
        self.path = Path(chosen).expanduser().resolve()
        self.staging = self.path / "staging"
        self.daemon = self.path / "daemon"
        self.daemon_lock = self.daemon / "lock"
        self.daemon_log = self.daemon / "log"
        self.index = self.daemon / "index"  # a cache of the runs table
        self.evaluated = self.daemon / "evaluated"  # rewritten by each `smartpong eval`, so that listings notice
        self.address = self.daemon / f"{socket.gethostname()}.json"  # per host, since a home may be on NFS

    def other_hosts(self) -> list[str]:
        """Those whose daemon has this home, or had it and did not stop cleanly."""
        return [path.stem for path in self.daemon.glob("*.json") if path != self.address]

    def folder(self, kind: str, run_id: str) -> Path:
        """A run's folder in a table, or in `work`: its log, its lock and what was set aside."""
        return self.path / kind / run_id

    def run_log(self, run_id: str) -> Path:
        return self.folder("work", run_id) / "log"

    def run_lock(self, run_id: str) -> Path:
        return self.folder("work", run_id) / "lock"

    def sweep(self, group: str, suffix: str) -> Path:
        """Its trials as .json, or its winner as .toml."""
        return self.path / "sweeps" / f"{group}{suffix}"

    def make(self, folder: Path) -> Path:
        """Creates a folder in the home. Each level is private, even where the home itself was made by the user."""
        if not folder.is_dir():
            if folder == self.path:
                folder.parent.mkdir(parents=True, exist_ok=True)
            else:
                self.make(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def create(self) -> None:
        try:
            self.make(self.daemon)
        except OSError as error:
            raise SmartPongError(
                f"The home {self.path} cannot be made: {error.strerror}. Set SMARTPONG_HOME to a folder of yours."
            ) from None
