"""A run's files on their way between two homes that share no disk."""

import contextlib
from pathlib import Path

from smartpong.core.errors import DiskError
from smartpong.core.home import Home
from smartpong.store import checkpoints, parts
from smartpong.store.journal import recover
from smartpong.store.tables import WORKER_TABLES

Files = list[tuple[str, str, bytes]]  # table, file name and content, in the order in which they must appear
Identity = tuple[Path, int]  # with the time of writing, since a checkpoint can be made again at its step


def _files(home: Home, run_id: str) -> list[Path]:
    """Those of whole commits: rows, then buffers, then checkpoints."""
    mains = checkpoints.paths(home, run_id)
    earlier = [parts.numbered(home.folder(table, run_id)) for table in WORKER_TABLES]
    listings = (*earlier, checkpoints.paths(home, run_id, checkpoints.BUFFERS), mains)
    return [path for listing in listings for step, path in listing.items() if step <= max(mains, default=-1)]


def identities(home: Home, run_id: str) -> set[Identity]:
    return {(path, path.stat().st_mtime_ns) for path in _files(home, run_id)}


def load(home: Home, run_id: str, shipped: set[Identity]) -> Files:
    """What is not in `shipped` yet, which it is then added to."""
    while True:
        with contextlib.suppress(FileNotFoundError):  # the worker has pruned a checkpoint meanwhile
            found = [(path, path.stat().st_mtime_ns) for path in _files(home, run_id)]
            files = [
                (path.parts[-3], path.name, path.read_bytes()) for path, time in found if (path, time) not in shipped
            ]
            shipped.update(found)
            return files


def last_checkpoint(home: Home, run_id: str) -> tuple[Files, list[str]]:
    """Readies the run to go on, as a local worker would. Also returns what was found damaged."""
    notes: list[str] = []
    checkpoint = recover(home, run_id, notes.append)
    found = (checkpoints.paths(home, run_id, suffix) for suffix in (checkpoints.BUFFERS, ""))
    paths = [
        listing[checkpoint.progress.step] for listing in found if checkpoint and checkpoint.progress.step in listing
    ]
    return [("checkpoints", path.name, path.read_bytes()) for path in paths], notes


def unload(home: Home, run_id: str, files: Files) -> None:
    for table, name, content in files:
        if table in (*WORKER_TABLES, "checkpoints") and parts.NUMBERED.fullmatch(name):
            with parts.staged(home, run_id, home.folder(table, run_id) / name) as file:
                file.write(content)
    if files and (mains := checkpoints.paths(home, run_id)):
        checkpoints.prune(home, run_id, checkpoints.progress_of(mains[max(mains)]))


def append_log(home: Home, run_id: str, text: str) -> None:
    try:
        with (home.make(home.run_log(run_id).parent) / "log").open("a") as file:
            file.write(text)
    except OSError as error:
        raise DiskError.of(home.path, error) from None
