"""Runs compared by their scores, with the seeds of one config taken together."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from smartpong.config.params import as_text, run_parameters
from smartpong.config.registry import game_label
from smartpong.core import stats
from smartpong.core.errors import DamagedFile
from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status
from smartpong.store import parts
from smartpong.store.archive import Archive
from smartpong.store.runs import Run, standing_edits

TARGET_FRACTION = 0.9  # of the way from random play to the best score
HEADER = ("Config", "Seeds", "Score", "95% interval", "Reached", "Steps to it", "Time to it")

log = logging.getLogger("smartpong")


@dataclass
class Entry:
    label: str
    runs: list[Run]

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs], float)


@dataclass
class Comparison:
    """Of one game's runs, best first."""

    game: str
    entries: list[Entry]
    baseline: float | None
    target: float | None  # None if nothing did better than random play
    rows: list[tuple[str, ...]]

    @property
    def caption(self) -> str:
        baseline = "was not measured" if self.baseline is None else f"scores {self.baseline:.2f}"
        if self.target is None:
            return f"{self.game}: random play {baseline}. No run is known to beat it, so give --target for times."
        return f"{self.game}: random play {baseline}. The target is {self.target:.3g} in training play."


class TimeToTarget(NamedTuple):
    seeds: int  # that got there
    steps: float | None  # medians over all the seeds
    seconds: float | None


def first_reaching(archive: Archive, run: Run, target: float) -> tuple[int, float] | None:
    """The step and the seconds at which the run's estimate first met the target."""
    for path in parts.numbered(archive.home.folder("metrics", run.run_id)).values():
        try:
            table = parts.read(path, ["step", "seconds", "name", "value"])[0]
        except DamagedFile as error:
            log.warning("%s Its points are left out.", error)
            continue
        met = pc.and_(pc.equal(table["name"], "estimate"), pc.greater_equal(table["value"], target))
        if (row := pc.index(met, True).as_py()) >= 0:
            return table["step"][row].as_py(), table["seconds"][row].as_py()
    return None


def _code_hash(run: Run) -> str:
    return hashlib.sha256(json.dumps(run.settings.code).encode()).hexdigest()[:6]


def _entries(archive: Archive, runs: Sequence[Run]) -> list[Entry]:
    """Runs are one entry if they have the same config and edits. A second run of the same seed adds nothing."""
    groups: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        edits = (edit for edit in standing_edits(archive.events(run)) if edit.key != "pace")
        changes = " ".join(f"{edit.key}={as_text(json.loads(str(edit.value)))}@{compact(edit.step)}" for edit in edits)
        groups[run.config_hash, "" if run.parent else changes][run.seed] = run
    entries = [Entry(changes, list(seeds.values())) for (_, changes), seeds in groups.items()]

    namesakes = defaultdict(list)
    for entry in entries:
        namesakes[entry.runs[0].name].append(entry)
    for name, alike in namesakes.items():
        configs = [entry.runs[0].settings for entry in alike]
        settings = [
            {one.key: as_text(config.get(one.key)) for one in run_parameters(type(config.game), type(config.agent))}
            for config in configs
        ]
        for entry, own in zip(alike, settings, strict=True):
            keys = (key for key in own if key not in ("seed", "pace") and any(own[key] != s.get(key) for s in settings))
            differences = (f"{key.rpartition('.')[2]}={own[key]}" for key in keys)
            words = [name, *differences, entry.label]
            if any(config.code != configs[0].code for config in configs):
                words.append(f"code={_code_hash(entry.runs[0])}")
            entry.label = " ".join(filter(None, words))
    return sorted(entries, key=lambda entry: -entry.scores.mean())


def time_to_target(archive: Archive, runs: Sequence[Run], target: float) -> TimeToTarget:
    reached = [first_reaching(archive, run, target) for run in runs]
    return TimeToTarget(
        seeds=sum(found is not None for found in reached),
        steps=stats.median_wait([found and found[0] for found in reached]),
        seconds=stats.median_wait([found and found[1] for found in reached]),
    )


def _row(archive: Archive, entry: Entry, target: float | None) -> tuple[str, ...]:
    interval = stats.mean_interval(entry.scores.tolist())
    cells = [entry.label, str(len(entry.runs)), f"{entry.scores.mean():.2f}"]
    cells.append(f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else "-")
    if target is None:
        return *cells, "-", "-", "-"
    seeds, steps, seconds = time_to_target(archive, entry.runs, target)
    cells.append(f"{seeds} of {len(entry.runs)}")
    if steps is None or seconds is None:
        return *cells, "-", "-"
    return *cells, compact(steps), duration(seconds)


def _game_variant(run: Run) -> str:
    """The run's game, with the settings that make it harder or easier than usual."""
    game = run.settings.game
    unusual = game.model_dump(include=set(game.difficulty), exclude_defaults=True)
    return " ".join([game_label(run.game), *(f"{key}={as_text(value)}" for key, value in unusual.items())])


def compare(archive: Archive, runs: Sequence[Run], target: float | None = None) -> list[Comparison]:
    """One comparison for each game that the runs, which have all finished, were trained on."""
    randoms = [run for run in archive.runs.values() if run.agent == "random" and run.status == Status.FINISHED]
    by_game = defaultdict(list)
    for run in runs:
        by_game[_game_variant(run)].append(run)
    comparisons = []
    for game, members in by_game.items():
        entries = _entries(archive, members)
        scores = [run.score or 0 for run in randoms if _game_variant(run) == game]
        scores = scores or [level for level, label in members[0].settings.game.levels if label == "random"]
        baseline = float(np.mean(scores)) if scores else None
        floor = baseline or 0
        best = entries[0].scores.mean()
        goal = floor + TARGET_FRACTION * (best - floor) if target is None and best > floor else target
        comparisons.append(Comparison(game, entries, baseline, goal, [_row(archive, one, goal) for one in entries]))
    return comparisons
