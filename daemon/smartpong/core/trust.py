"""The modules that this user has named or trusted. It is kept outside the home, which may have come from anyone.

A run's module is known by its name and by the folder in which the run was queued.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from smartpong.core.errors import SmartPongError


def state_folder() -> Path:
    return platformdirs.user_state_path("smartpong")


def _record(module: str, run_folder: str) -> Path:
    return state_folder() / "trusted" / hashlib.sha256(json.dumps([module, run_folder]).encode()).hexdigest()


def remember(modules: Iterable[str], run_folder: str, code_folder: str | Path) -> None:
    """From now on, these modules of runs from `run_folder` are imported from `code_folder`."""
    for module in modules:
        record = _record(module, run_folder)
        try:
            record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=record.parent, delete=False) as file:
                file.write(os.fsencode(code_folder))
            Path(file.name).replace(record)
        except OSError as error:
            raise SmartPongError(
                f"That you named {module} cannot be stored in {record.parent}: {error.strerror}. "
                "Set XDG_STATE_HOME to a folder of yours."
            ) from None


def code_folder(modules: Iterable[str], run_folder: str) -> Path | None:
    """Where to import the modules from, or None unless all are trusted."""
    try:
        folders = {os.fsdecode(_record(module, run_folder).read_bytes()) for module in modules}
    except OSError:
        return None
    if len(folders) > 1:
        return None
    return Path(folders.pop() if folders else run_folder)
