"""The functions of `import smartpong`."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from smartpong.access.home_client import HomeClient
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.home import Home
from smartpong.protocol.client import Client, Config, train_request

if TYPE_CHECKING:
    import pyarrow

    from smartpong.inference.policy import Policy

Folder = str | os.PathLike[str] | None


def load(
    table: str, runs: str | Iterable[str] | None = None, *, columns: list[str] | None = None, home: Folder = None
) -> pyarrow.Table:
    """A table as Arrow, for all runs or for these (ids, prefixes, names or groups). Needs no daemon and no torch.

    Besides the stored tables there is `curves`: each run's scores by step, with its name, seed and settings.
    """
    from smartpong.analysis import tidy
    from smartpong.store.archive import Archive
    from smartpong.store.reading import read_table

    if runs is None and table != "curves":
        return read_table(Home(home), table, None, columns)
    archive = Archive(Home(home))
    chosen = list(archive.runs.values()) if runs is None else archive.select([runs] if isinstance(runs, str) else runs)
    if table != "curves":
        return read_table(archive.home, table, [run.run_id for run in chosen], columns)
    curves = tidy.curves(archive, chosen)
    for column in set(columns or ()) - set(curves.column_names):
        raise unknown("column of curves called", column, curves.column_names)
    return curves.select(columns or curves.column_names)


def load_policy(
    run: str, *, step: int | None = None, best: bool = False, trust: bool = False, home: Folder = None
) -> Policy:
    """The agent of a run's latest checkpoint, of its best, or of the one at `step`, on the CPU.

    `trust` lets it import a learner or a network that someone else has named.
    """
    from smartpong.access.trained import load_trained
    from smartpong.inference.policy import Policy
    from smartpong.store.archive import Archive

    archive = Archive(Home(home))
    found = archive.find(run)
    config, checkpoint = load_trained(archive, found, step, best, trust=trust, unused=found.settings.game.classes)
    return Policy(config, checkpoint.state)


def train(config: Config = "pong-ppo", *, wait: bool = True, home: Folder = None, **overrides: Any) -> list[str]:
    """Trains a preset, a learner, a TOML file or a dict in the daemon, which it starts if need be. Returns the ids."""
    with contextlib.closing(HomeClient(Home(home))) as home_client:
        answer = home_client.ask(train_request(config, overrides))
    if answer["warning"]:
        warnings.warn(answer["warning"], stacklevel=2)
    if wait:
        with Client(home) as client:
            for row in client.wait(*answer["runs"]):
                if row["error"]:
                    raise SmartPongError(f"Run {row['run_id']} is {row['status']}: {row['error']}")
    return answer["runs"]
