"""The `evals` table: a run's own evaluations, and those that users have asked for."""

import contextlib
import logging
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from smartpong.core.errors import DamagedFile
from smartpong.core.home import Home
from smartpong.store import parts
from smartpong.store.runs import Run

Columns = Mapping[str, Any]
USERS = "eval-"  # the start of an `eval_id`, and of its file's name

log = logging.getLogger("smartpong")


class UserEvaluation(NamedTuple):
    step: int
    game: str
    score: float
    episodes: int
    keeps_rules: bool  # false in a file that is older than `eval` keeping a run's frame skip


def rows(run_id: str, eval_id: str, step: int, game: str, seed: int, episodes: Columns) -> pa.Table:
    labels = {"eval_id": eval_id, "step": step, "game": game, "seed": seed}
    return parts.build("evals", run_id, labels | dict(episodes), len(episodes["reward"]))


def save(home: Home, run_id: str, step: int, game: str, seed: int, episodes: Columns) -> None:
    """A user's evaluation has a file of its own, which a resume leaves alone."""
    eval_id = USERS + secrets.token_hex(6)
    table = rows(run_id, eval_id, step, game, seed, episodes)
    parts.write(home, "evals", run_id, f"{eval_id}.parquet", table, keeps_rules=True)
    with contextlib.suppress(OSError):
        (home.make(home.daemon) / home.evaluated.name).write_text(eval_id)


def latest_id(home: Home) -> str:
    """Changes whenever a user's evaluation is stored."""
    try:
        return home.evaluated.read_text()
    except OSError:
        return ""


def _read(path: Path) -> UserEvaluation | None:
    try:
        table, metadata = parts.read(path, ["step", "game", "score"])
    except (DamagedFile, FileNotFoundError) as error:
        log.warning("%s It is left out.", error)
        return None
    scores = table["score"].to_pylist()
    step, game = table["step"][0].as_py(), table["game"][0].as_py()
    return UserEvaluation(step, game, sum(scores) / len(scores), len(scores), metadata.get("keeps_rules", False))


class EmulatorScores:
    """What `smartpong eval` has found on the real emulator for runs of the replica."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.files: dict[str, dict[str, UserEvaluation | None]] = {}  # by run, and by name

    def refresh(self, run: Run) -> bool:
        """Returns whether the run has new evaluations."""
        folder = f"{self.home.path}/evals/{run.run_id}"
        known = self.files.setdefault(run.run_id, {})
        try:
            new = [name for name in os.listdir(folder) if name.startswith(USERS) and name not in known]  # noqa: PTH208
        except OSError:
            return False
        for name in new:
            known[name] = _read(Path(folder, name))
        return bool(new)

    def score(self, run: Run) -> float | None:
        """Of the run's latest step. Of several evaluations, it is the mean of those with the most games."""
        if run.run_id not in self.files:
            self.refresh(run)
        fitting = []
        for one in filter(None, self.files[run.run_id].values()):
            game = run.settings.game
            has_its_rules = one.keeps_rules or not game.unusual_settings()
            if one.step == run.step and one.game == game.evaluation_id != run.game and has_its_rules:
                fitting.append(one)
        most = max((one.episodes for one in fitting), default=0)
        scores = [one.score for one in fitting if one.episodes == most]
        return sum(scores) / len(scores) if scores else None
