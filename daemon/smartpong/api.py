"""The functions of `import smartpong`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from smartpong.access.launch import submit
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.client import Config, train_request

if TYPE_CHECKING:
    import pyarrow

    from smartpong.training.policy import Policy

Folder = str | os.PathLike[str] | None


def load(
    table: str, runs: str | Iterable[str] | None = None, *, columns: list[str] | None = None, home: Folder = None
) -> pyarrow.Table:
    """A table as Arrow, for all runs or for these (ids, prefixes or names). Needs no daemon and no torch."""
    from smartpong.store.archive import Archive
    from smartpong.store.reading import read_table

    if runs is not None:
        runs = [run.run_id for run in Archive(Home(home)).select([runs] if isinstance(runs, str) else runs)]
    return read_table(Home(home), table, runs, columns)


def load_policy(run: str, *, step: int | None = None, best: bool = False, home: Folder = None) -> Policy:
    """The agent of a run's latest checkpoint, of its best, or of the one at `step`, on the CPU."""
    from smartpong.store import checkpoints
    from smartpong.store.archive import Archive
    from smartpong.training.policy import Policy

    found = Archive(Home(home)).find(run)
    return Policy(found.settings, checkpoints.fetch(Home(home), found.run_id, step, best=best).state)


def train(config: Config = "pong-ppo", *, wait: bool = True, home: Folder = None, **overrides: Any) -> list[str]:
    """Trains a preset, a TOML file or a dict in the daemon, which it starts if need be. Returns the runs' ids."""
    client, answer = submit(Home(home), train_request([config], overrides))
    runs = answer["runs"]
    if answer.get("warning"):
        warnings.warn(answer["warning"], stacklevel=2)
    with client:
        for row in client.wait(*runs) if wait else ():
            if row["error"]:
                raise SmartPongError(f"Run {row['run_id']} is {row['status']}: {row['error']}")
    return runs
