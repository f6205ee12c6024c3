"""The `runs` and `events` tables, which the supervisor writes."""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from smartpong.config.games import CORE_KEYS
from smartpong.config.registry import game_variant
from smartpong.config.run import RunConfig, Table, build, build_game
from smartpong.config.timeline import Edit
from smartpong.core.errors import DamagedFile, DiskError
from smartpong.core.home import Home
from smartpong.core.status import Status
from smartpong.store import parts
from smartpong.store.migrations import migrated
from smartpong.store.tables import FORMAT_VERSION, SCHEMAS

RUN_FILE = "run.parquet"
LETTERS = "abcdefghjkmnpqrstuvwxyz"


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """Starts with a letter, so that no reader takes it for a number."""
    return secrets.choice(LETTERS) + "".join(secrets.choice(LETTERS + "23456789") for _ in range(7))


@lru_cache(256)
def _variant(game_json: str) -> str:
    return game_variant(build_game(json.loads(game_json)))


@dataclass(kw_only=True)
class Run:
    run_id: str
    name: str
    game: str
    agent: str
    seed: int
    status: str = Status.QUEUED
    step: int = 0
    steps: int
    seconds: float = 0
    device: str
    score: float | None = None
    config: str  # JSON
    group: str | None = None
    parent: str | None = None
    fork_step: int | None = None
    error: str | None = None
    created_at: datetime = field(default_factory=now)
    request: str = "{}"  # JSON: the caller's folder and GPUs, and what keeps `start` from queueing it twice
    smartpong_version: str
    torch_version: str
    python_version: str

    def table(self) -> Table:
        """Its config as this release writes it."""
        return migrated(json.loads(self.config))

    @cached_property
    def settings(self) -> RunConfig:
        return build(self.table())

    @cached_property
    def _origin(self) -> dict[str, Any]:
        return json.loads(self.request)

    @property
    def sweep(self) -> str | None:
        """The name of its sweep."""
        return self._origin.get("sweep")

    @property
    def trial(self) -> int | None:
        """Its trial's number in that sweep."""
        return self._origin.get("trial")

    @property
    def folder(self) -> str:
        """Where it was queued."""
        return self._origin.get("folder", "/")

    @property
    def gpus(self) -> str | None:
        """The CUDA_VISIBLE_DEVICES of whoever queued it."""
        return self._origin.get("gpus")

    def _later(self, key: str) -> Any:
        """What `request` has gained since the run was queued. The table has no columns for it."""
        return json.loads(self.request).get(key) if f'"{key}"' in self.request else None

    @property
    def truncated(self) -> float | None:
        """The fraction of the games behind `score` that a time limit cut."""
        return self._later("truncated")

    @property
    def tags(self) -> list[str]:
        return self._later("tags") or []

    @property
    def note(self) -> str:
        return self._later("note") or ""

    def request_with(self, **values: Any) -> str:
        """An empty value is left out."""
        joined = json.loads(self.request) | values
        return json.dumps({key: value for key, value in joined.items() if value or key not in values})

    @cached_property
    def variant(self) -> str:
        """Its game, with the settings that make that harder or easier than usual."""
        return _variant(json.dumps(self.table()["game"]))

    @cached_property
    def config_hash(self) -> str:
        """Equal for runs that differ only in their seed, or in what changes no result. A fork has one of its own."""
        table = self.table()
        for key in ("seed", "name", "pace", "eval_every"):
            table.pop(key, None)
        if table["game"].get("drawing"):
            del table["game"]["map"]
        for name in ("game", "agent"):  # a later release's new parameters are off in an earlier one's runs
            table[name] = {key: value for key, value in table[name].items() if value and key not in CORE_KEYS}
        table["fork"] = self.run_id if self.parent else None
        return hashlib.sha256(json.dumps(table).encode()).hexdigest()[:12]


@dataclass(kw_only=True)
class Event:
    step: int  # from which it holds
    kind: str
    key: str | None = None
    value: str | None = None  # for an edit, JSON
    made_at: int  # the run's step when it was recorded
    time: datetime = field(default_factory=now)


def save_run(home: Home, run: Run) -> None:
    parts.write(home, "runs", run.run_id, RUN_FILE, parts.from_rows("runs", [asdict(run)]))


def _read_index(home: Home) -> dict[str, Any]:
    try:
        return json.loads(home.index.read_bytes())[str(FORMAT_VERSION)]
    except (OSError, ValueError, KeyError):
        return {}


def stamps(home: Home) -> dict[str, list[int]]:
    """For each run, something that changes when its row is replaced."""
    folder = home.path / "runs"
    if not folder.is_dir():
        return {}
    found = {}
    for run_id in os.listdir(folder):  # noqa: PTH208
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            facts = os.stat(f"{folder}/{run_id}/{RUN_FILE}")  # noqa: PTH116
            found[run_id] = [facts.st_ino, facts.st_mtime_ns, facts.st_size]
    return found


def _rows(home: Home, complain: Callable[[str], None]) -> dict[str, Any]:
    """Each run's stamp and row. Opening thousands of files takes seconds, so unchanged rows come from an index."""
    index = _read_index(home)
    rows = {}
    for run_id, stamp in stamps(home).items():
        try:
            if index.get(run_id, [None])[0] != stamp:
                (row,) = parts.read(home.folder("runs", run_id) / RUN_FILE)[0].to_pylist()
                index[run_id] = stamp, row | {"created_at": row["created_at"].isoformat()}
            rows[run_id] = index[run_id]
        except DamagedFile as error:
            complain(f"{error} That run is left out; `smartpong rm {run_id}` deletes it.")
        except FileNotFoundError:
            continue
    return rows


def refresh_index(home: Home) -> None:
    with contextlib.suppress(DiskError), parts.staged(home, "index", home.index) as file:
        file.write(json.dumps({FORMAT_VERSION: _rows(home, lambda _: None)}).encode())


def load_runs(home: Home, complain: Callable[[str], None]) -> list[Run]:
    """Every run, oldest first."""
    runs = [
        # The folder's name, not the row's, so that an id from a foreign file cannot lead out of the home.
        Run(**row | {"run_id": run_id, "created_at": datetime.fromisoformat(row["created_at"])})
        for run_id, (_, row) in _rows(home, complain).items()
    ]
    return sorted(runs, key=lambda run: run.created_at)


def add_events(home: Home, run_id: str, events: Sequence[Event]) -> None:
    number = max(parts.numbered(home.folder("events", run_id)), default=-1) + 1
    rows = parts.from_rows("events", [asdict(event) | {"run_id": run_id} for event in events])
    parts.write(home, "events", run_id, parts.part_name(number), rows)


def load_events(home: Home, run_id: str, damaged: Callable[[Path], None]) -> list[Event]:
    events: list[Event] = []
    for path in parts.numbered(home.folder("events", run_id)).values():
        try:
            table = parts.read(path)[0]
        except DamagedFile:
            damaged(path)
            continue
        # To convert a time, pyarrow would import pandas, which takes longer than all the rest of `ls`.
        for row, time in zip(table.drop_columns(["run_id", "time"]).to_pylist(), table["time"], strict=True):
            events.append(Event(**row, time=datetime.fromtimestamp(time.value / 1e6, UTC)))
    return events


def standing_edits(events: Iterable[Event]) -> list[Event]:
    """The edits that hold. Going back to a checkpoint supersedes those that lay ahead of it."""
    edits: list[Event] = []
    for event in events:
        if event.kind == "edit":
            edits.append(event)
        elif event.kind == "rollback":
            edits = [edit for edit in edits if edit.step <= event.step]
    return edits


def as_edits(events: Iterable[Event]) -> list[Edit]:
    return [Edit(event.step, str(event.key), json.loads(str(event.value))) for event in standing_edits(events)]


def edit_events(step: int, made_at: int, values: dict[str, Any]) -> list[Event]:
    return [Event(step=step, kind="edit", key=key, value=json.dumps(values[key]), made_at=made_at) for key in values]


def delete_run(home: Home, run_id: str) -> None:
    """The row goes last, so that a run that was deleted halfway can be deleted again."""
    for kind in ("staging", "work", *reversed(SCHEMAS)):
        folder = home.folder(kind, run_id)
        if folder.is_symlink():
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)
