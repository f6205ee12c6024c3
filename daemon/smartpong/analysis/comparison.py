"""Runs compared by their scores, with the seeds of one config taken together."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from smartpong.config.params import as_text, run_parameters
from smartpong.config.registry import game_label
from smartpong.core.errors import DamagedFile
from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status
from smartpong.store import parts
from smartpong.store.archive import Archive
from smartpong.store.runs import Run, standing_edits

RESAMPLES = 2000
TARGET_SHARE = 0.9  # of the way from random play to the best score
HEADER = ("Config", "Seeds", "Score", "95% interval", "Reached", "Steps to it", "Time to it")

log = logging.getLogger("smartpong")


@dataclass
class Entry:
    label: str
    runs: list[Run]

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs], float)

    def interval(self) -> tuple[float, float] | None:
        """The percentile bootstrap of the mean over seeds."""
        if len(self.runs) < 2:
            return None
        means = np.random.default_rng(0).choice(self.scores, (RESAMPLES, len(self.runs))).mean(1)
        return float(np.percentile(means, 2.5)), float(np.percentile(means, 97.5))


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


def _entries(archive: Archive, runs: Sequence[Run]) -> list[Entry]:
    """Runs are one entry if they have the same config and edits. A second run of the same seed adds nothing."""
    groups: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        edits = (edit for edit in standing_edits(archive.events(run)) if edit.key != "pace")
        changes = " ".join(f"{edit.key}={as_text(json.loads(str(edit.value)))}@{compact(edit.step)}" for edit in edits)
        groups[run.recipe, "" if run.parent else changes][run.seed] = run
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
            entry.label = " ".join([name, *differences, entry.label]).strip()
    return sorted(entries, key=lambda entry: -entry.scores.mean())


def _row(archive: Archive, entry: Entry, target: float | None) -> tuple[str, ...]:
    interval = entry.interval()
    reached = [found for run in entry.runs if target is not None and (found := first_reaching(archive, run, target))]
    # A seed that never got there counts as the slowest.
    steps, seconds = np.median(reached + [(np.inf, np.inf)] * (len(entry.runs) - len(reached)), 0)
    return (
        entry.label,
        str(len(entry.runs)),
        f"{entry.scores.mean():.2f}",
        f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else "-",
        "-" if target is None else f"{len(reached)} of {len(entry.runs)}",
        *((compact(steps), duration(seconds)) if np.isfinite(steps) else ("-", "-")),
    )


def _arena(run: Run) -> str:
    """The run's game, with the settings that make it harder or easier than usual."""
    game = run.settings.game
    unusual = game.model_dump(include=set(game.difficulty), exclude_defaults=True)
    return " ".join([game_label(run.game), *(f"{key}={as_text(value)}" for key, value in unusual.items())])


def compare(archive: Archive, runs: Sequence[Run], target: float | None = None) -> list[Comparison]:
    """One comparison for each game that the runs, which have all finished, were trained on."""
    randoms = [run for run in archive.runs.values() if run.agent == "random" and run.status == Status.FINISHED]
    arenas = defaultdict(list)
    for run in runs:
        arenas[_arena(run)].append(run)
    comparisons = []
    for arena, members in arenas.items():
        entries, scores = _entries(archive, members), [run.score or 0 for run in randoms if _arena(run) == arena]
        scores = scores or [level for level, label in members[0].settings.game.levels if label == "random"]
        baseline = float(np.mean(scores)) if scores else None
        floor, best = baseline or 0, entries[0].scores.mean()
        goal = floor + TARGET_SHARE * (best - floor) if target is None and best > floor else target
        comparisons.append(Comparison(arena, entries, baseline, goal, [_row(archive, one, goal) for one in entries]))
    return comparisons
