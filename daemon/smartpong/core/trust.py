"""The code that this user has named or trusted. It is kept outside the home, which may have come from anyone."""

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


def _record(*key: str) -> Path:
    return state_folder() / "trusted" / hashlib.sha256(json.dumps(key).encode()).hexdigest()


def _write(record: Path, folder: str | Path) -> None:
    try:
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=record.parent, delete=False) as file:
            file.write(os.fsencode(folder))
        Path(file.name).replace(record)
    except OSError as error:
        raise SmartPongError(
            f"That you trust this code cannot be stored in {record.parent}: {error.strerror}. "
            "Set XDG_STATE_HOME to a folder of yours."
        ) from None


def remember(modules: Iterable[str], folder: str | Path) -> None:
    """The user has named these modules in this folder, so any run from there may import them."""
    for module in modules:
        _write(_record("module", module, str(folder)), folder)


def grant(subject: str, code_folder: Path) -> None:
    """The user trusts one run or sweep, whose modules are in `code_folder`. `subject` is its whole description."""
    _write(_record("grant", subject), code_folder)


def remember_python_path(subject: str, folders: list[str]) -> None:
    """Of a run or a sweep. The home cannot hold it, since it decides which code is imported."""
    if folders:
        _write(_record("path", subject), os.pathsep.join(folders))
    else:
        _record("path", subject).unlink(missing_ok=True)


def python_path(*subjects: str | None) -> list[str]:
    folders = []
    for subject in subjects:
        if subject and _record("path", subject).exists():
            folders += os.fsdecode(_record("path", subject).read_bytes()).split(os.pathsep)
    return folders


def code_folder(subject: str, modules: list[str], folder: str) -> Path | None:
    """Where a run or a sweep that was queued in `folder` imports its modules from. None if it may not."""
    if not modules:
        return Path(folder)
    if _record("grant", subject).exists():
        return Path(os.fsdecode(_record("grant", subject).read_bytes()))
    if all(_record("module", module, folder).exists() for module in modules):
        return Path(folder)
    return None
