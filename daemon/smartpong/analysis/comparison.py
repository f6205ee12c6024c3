"""Runs compared by their scores, with the seeds of one config taken together."""

import hashlib
import json
import logging
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smartpong.config.params import run_parameters
from smartpong.config.text import as_text
from smartpong.core import stats
from smartpong.core.errors import DamagedFile
from smartpong.core.numbers import compact
from smartpong.core.status import Status
from smartpong.store import parts
from smartpong.store.archive import Archive
from smartpong.store.runs import Run, standing_edits

TARGET_FRACTION = 0.9  # of the way from random play to the best score
SAME_FOR_ALL_SEEDS = ("seed", "pace", "eval_every", "name")
GAPS = "In %d runs of %s, some checkpoints were not evaluated, so the target may have been met sooner. See eval_every."

log = logging.getLogger("smartpong")


class TimeToTarget(NamedTuple):
    seeds: int  # that got there
    steps: float | None  # medians over all the seeds
    seconds: float | None


@dataclass
class Entry:
    """The seeds of one config."""

    label: str
    runs: list[Run]
    emulator_scores: list[float] | None = None  # if every seed has one
    time_to_target: TimeToTarget | None = None

    @property
    def scores(self) -> list[float]:
        return [run.score or 0.0 for run in self.runs]

    @property
    def truncated(self) -> float:
        """The fraction of the games behind the scores that a time limit cut."""
        return statistics.fmean(run.truncated or 0 for run in self.runs)


@dataclass
class Comparison:
    """Of one game's runs, best first."""

    game: str
    entries: list[Entry]
    baseline: float | None
    target: float | None  # None if nothing did better than random play

    @property
    def caption(self) -> str:
        baseline = "was not measured" if self.baseline is None else f"scores {self.baseline:.2f}"
        if self.target is None:
            return f"{self.game}: random play {baseline}. No run is known to beat it, so give --target for times."
        game = self.entries[0].runs[0].settings.game
        how = ", estimated by points before the end" if game.points_to_win and game.on_device else ""
        return f"{self.game}: random play {baseline}. The target is {self.target:.4g} in a greedy evaluation{how}."


def _seconds_at(archive: Archive, run: Run, step: int) -> float:
    """An evaluation is at the end of a commit, so its time is the last in that commit's part."""
    for number, path in parts.numbered(archive.home.folder("metrics", run.run_id)).items():
        if number >= step:
            try:
                table = parts.read(path, ["step", "seconds"])[0]
            except DamagedFile as error:
                log.warning("%s A later time is used.", error)
                continue
            return float(np.interp(step, table["step"].to_numpy(), table["seconds"].to_numpy()))
    return run.seconds


def time_to_target(archive: Archive, runs: Sequence[Run], target: float) -> TimeToTarget:
    """When each run's evaluations first met the target."""
    steps = []
    seconds = []
    have_gaps = 0
    for run in runs:
        progress = archive.progress(run)
        step = next((step for step, score in progress.scores if score >= target), None)
        earlier = {milestone for milestone in progress.milestones[1:] if step is None or milestone < step}
        if earlier - dict(progress.scores).keys() and not run.settings.eval_every:
            have_gaps += 1
        steps.append(step)
        seconds.append(None if step is None else _seconds_at(archive, run, step))
    if have_gaps:
        log.warning(GAPS, have_gaps, runs[0].name)
    return TimeToTarget(len(runs) - steps.count(None), stats.median_wait(steps), stats.median_wait(seconds))


def edits_text(archive: Archive, run: Run) -> str:
    edits = [edit for edit in standing_edits(archive.events(run)) if edit.key != "pace"]
    return " ".join(f"{edit.key}={as_text(json.loads(str(edit.value)))}@{compact(edit.step)}" for edit in edits)


def _differences(entries: list[Entry]) -> list[list[str]]:
    """For each entry, the settings in which the entries are not all alike."""
    settings = []
    for entry in entries:
        config = entry.runs[0].settings
        keys = [parameter.key for parameter in run_parameters(type(config.game), type(config.agent))]
        own = {key: as_text(config.get(key)) for key in keys if key not in SAME_FOR_ALL_SEEDS}
        settings.append(own | {"code": hashlib.sha256(json.dumps(config.code).encode()).hexdigest()[:6]})
    differences = []
    for own in settings:
        keys = [key for key in own if any(own[key] != other.get(key) for other in settings)]
        differences.append([f"{key.rpartition('.')[2]}={own[key]}" for key in keys])
    return differences


def group_seeds(archive: Archive, runs: Sequence[Run]) -> list[Entry]:
    """Runs are one entry if they have the same config and edits. A seed counts once in an entry."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for run in runs:
        edits = "" if run.parent else edits_text(archive, run)  # a fork's are in its name
        alike = groups[run.config_hash, edits]
        twins = [other for entry in alike for other in entry.runs if (other.seed, other.name) == (run.seed, run.name)]
        if twins:
            log.warning("Run %s is left out, since it repeats %s with the same seed.", run.run_id, twins[0].run_id)
            continue
        with_room = [entry for entry in alike if all(other.seed != run.seed for other in entry.runs)]
        if with_room:
            max(with_room, key=lambda entry: entry.runs[0].name == run.name).runs.append(run)
        else:
            alike.append(Entry(edits, [run]))
    entries = [entry for alike in groups.values() for entry in alike]

    by_name = defaultdict(list)
    for entry in entries:
        by_name[entry.runs[0].name].append(entry)
    for name, namesakes in by_name.items():
        for entry, differences in zip(namesakes, _differences(namesakes), strict=True):
            entry.label = " ".join(filter(None, [name, *differences, entry.label]))
    return entries


def _baseline(archive: Archive, example: Run) -> float | None:
    """The score of random play on the run's game: the home's own, or else a known one."""
    scores = []
    for run in archive.runs.values():
        if run.agent == "random" and run.status == Status.FINISHED and run.variant == example.variant:
            scores.append(run.score or 0.0)
    scores = scores or [level for level, label in example.settings.game.levels if label == "random"]
    return statistics.fmean(scores) if scores else None


def _default_target(best: float, baseline: float | None) -> float | None:
    floor = baseline or 0
    return floor + TARGET_FRACTION * (best - floor) if best > floor else None


def compare(archive: Archive, runs: Sequence[Run], target: float | None = None) -> list[Comparison]:
    """One comparison for each game and difficulty that the runs, which have all finished, were trained on."""
    by_variant = defaultdict(list)
    for run in runs:
        by_variant[run.variant].append(run)
    comparisons = []
    for variant, members in by_variant.items():
        entries = sorted(group_seeds(archive, members), key=lambda entry: -statistics.fmean(entry.scores))
        baseline = _baseline(archive, members[0])
        goal = _default_target(statistics.fmean(entries[0].scores), baseline) if target is None else target
        for entry in entries:
            known = [score for score in map(archive.emulator_score, entry.runs) if score is not None]
            if len(known) == len(entry.runs):
                entry.emulator_scores = known
            elif known:
                log.warning(
                    "Not every seed of %s has a score on the real emulator: `smartpong eval` them.", entry.label
                )
            if goal is not None:
                entry.time_to_target = time_to_target(archive, entry.runs, goal)
        comparisons.append(Comparison(variant, entries, baseline, goal))
    return comparisons
