"""Who won, when several configs were queued together and all have finished."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from smartpong.core.numbers import compact, duration
from smartpong.core.stats import median_wait
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunHistory, RunRow

MAX_RUNS = 64
CURVE = "eval.score"


class Entrant(NamedTuple):
    """The seeds of one config."""

    runs: list[RunRow]

    @property
    def score(self) -> float:
        return statistics.fmean(run["score"] or 0 for run in self.runs)

    @property
    def name(self) -> str:
        return listing.label(self.runs[0]) if len(self.runs) == 1 else listing.label_of_seeds(self.runs[0])


def standings(group: list[RunRow]) -> list[Entrant]:
    """The best first. Empty unless the group was a race on one game, and is over."""
    if not group or len(group) > MAX_RUNS or group[0]["sweep"] or any(run["status"] in ACTIVE for run in group):
        return []
    by_config = defaultdict(list)
    for run in group:
        if run["status"] == Status.FINISHED and run["score"] is not None:
            by_config[run["recipe"]].append(run)
    if len(by_config) < 2 or len({run["game"] for run in group}) > 1:
        return []
    return sorted(map(Entrant, by_config.values()), key=lambda entrant: -entrant.score)


def _seconds_to(target: float, history: RunHistory) -> float | None:
    seconds, scores = history["series"].get(CURVE, ([], []))
    return next((at for at, score in zip(seconds, scores, strict=True) if score >= target), None)


def verdict(entrants: list[Entrant], histories: Mapping[str, RunHistory]) -> str:
    """`histories` has each run's evaluations by seconds, as far as they have arrived."""
    winner = entrants[0]
    seconds = statistics.median(run["seconds"] for run in winner.runs)
    text = f"{winner.name} won with {winner.score:.2f} after {duration(seconds)}."
    if not all(run["run_id"] in histories for entrant in entrants for run in entrant.runs):
        return text
    target = math.floor(winner.score) if abs(winner.score) >= 5 else math.floor(10 * winner.score) / 10
    waits = []
    for entrant in entrants:
        wait = median_wait([_seconds_to(target, histories[run["run_id"]]) for run in entrant.runs])
        if wait is not None:
            waits.append((wait, entrant.name))
    return f"{text} First to {compact(target)}: {min(waits)[1]}, in {duration(min(waits)[0])}." if waits else text
