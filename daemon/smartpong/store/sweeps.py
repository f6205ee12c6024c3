"""A sweep's own files: what it is and has tried, and its winner. Its runs are in the tables like any other."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from smartpong.core.home import Home
from smartpong.store import parts


def save(home: Home, group: str, record: dict[str, Any]) -> None:
    with parts.staged(home, group, home.sweep(group, ".json")) as file:
        file.write(json.dumps(record).encode())


def load_all(home: Home, complain: Callable[[str], None]) -> dict[str, dict[str, Any]]:
    records = {}
    for path in sorted((home.path / "sweeps").glob("*.json")):
        try:
            records[path.stem] = json.loads(path.read_bytes())
        except ValueError:
            complain(f"{path} is damaged, so that sweep makes no more trials.")
    return records


def save_winner(home: Home, group: str, config: dict[str, Any]) -> Path:
    with parts.staged(home, group, home.sweep(group, ".toml")) as file:
        tomli_w.dump(config, file)
    return home.sweep(group, ".toml")


def delete(home: Home, group: str) -> None:
    for suffix in (".json", ".toml"):
        home.sweep(group, suffix).unlink(missing_ok=True)
