"""A stored run's own Python files: whether they may be imported, from where, and whether they have changed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from smartpong.core import trust
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import SourceFiles, read_sources
from smartpong.store.runs import Event, Run


def code_folder(run: Run) -> Path | None:
    return trust.code_folder(run.run_id + run.config, run.settings.user_modules, run.folder)


def trusted_folder(run: Run, command: str) -> Path:
    """Where to import the run's modules from. Refuses unless this user has named or trusted them."""
    folder = code_folder(run)
    if folder is None:
        raise SmartPongError(
            f"This run is made of Python code that you have not named: {', '.join(run.settings.references)}. "
            f"Its text is in `smartpong show {run.run_id} --json`. If you trust it, {command}."
        )
    missing = [path for path in run.settings.code if not Path(path).is_absolute() and not (folder / path).exists()]
    if missing and len(missing) == len(run.settings.code):
        raise SmartPongError(
            f"This run's {missing[0]} is no longer in {folder}. To use the one in your folder or, with none there, "
            f"the text that the run recorded, {command}."
        )
    return folder


def recorded_files(run: Run, events: Iterable[Event]) -> SourceFiles:
    """As they were when the run last started."""
    files = dict(run.settings.code)
    for event in events:
        if event.kind == "code":
            files[str(event.key)] = str(event.value)
    return files


def changed_files(run: Run, events: Iterable[Event], folder: Path) -> SourceFiles:
    recorded = recorded_files(run, events)
    return {path: text for path, text in read_sources(recorded, folder).items() if text != recorded[path]}


def change_warning(paths: Iterable[str]) -> str:
    names = ", ".join(paths)
    return f"{names} has changed since the run recorded it. The new text is used." if names else ""


def grant_trust(run: Run, events: Iterable[Event], callers_folder: Path) -> None:
    """For `--trust`. The files come from the run's folder, from the caller's, or from the run's own record."""
    files = {}
    for path, text in recorded_files(run, events).items():
        if not Path(path).is_absolute() and ".." not in Path(path).parts:
            files[path] = text
    if not files:  # its modules are installed, or it is older than the record of files
        folder = Path(run.folder) if Path(run.folder).is_dir() else callers_folder
    elif read_sources(files, Path(run.folder)).keys() == files.keys():
        folder = Path(run.folder)
    elif read_sources(files, callers_folder).keys() == files.keys():
        folder = callers_folder
    else:
        folder = _write_out(files)
    trust.grant(run.run_id + run.config, folder)


def trust_named_game(run: Run, game_id: str | None, callers_folder: Path) -> None:
    """Naming a run's game again, as with `--on` or `game.id=`, trusts that module in the caller's folder."""
    if run.settings.references == [game_id] and not code_folder(run):
        trust.grant(run.run_id + run.config, callers_folder)


def _write_out(files: SourceFiles) -> Path:
    folder = trust.state_folder() / "code" / hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]
    for path, text in files.items():
        (folder / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder
