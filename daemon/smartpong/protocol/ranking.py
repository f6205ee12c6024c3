"""The order of a sweep's trials, for its winner, its leaderboard and its row in the dashboard."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from smartpong.core.status import Status
from smartpong.protocol.answers import RunRow


class TrialResult(NamedTuple):
    runs: list[RunRow]  # one for each seed
    finished: int
    score: float | None  # the mean over the finished seeds

    @property
    def complete(self) -> bool:
        return self.finished == len(self.runs)


def rank_trials(runs: Iterable[RunRow]) -> list[TrialResult]:
    """Best first. Trials that all seeds have finished come before the others."""
    by_trial = defaultdict(list)
    for run in runs:
        by_trial[run["trial"]].append(run)
    results = []
    for seeds in by_trial.values():
        scores = [run["score"] for run in seeds if run["status"] == Status.FINISHED and run["score"] is not None]
        results.append(TrialResult(seeds, len(scores), statistics.fmean(scores) if scores else None))
    return sorted(results, key=lambda trial: (not trial.complete, math.inf if trial.score is None else -trial.score))
