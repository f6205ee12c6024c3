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
    seeds: int  # of the sweep: more than its runs, if one was removed
    finished: int
    score: float | None  # the mean over the finished seeds

    @property
    def edited(self) -> bool:
        """Then its score is not that of its settings."""
        return any(run["edited"] for run in self.runs)

    @property
    def counts(self) -> bool:
        """Whether it can win, and a search learns from it."""
        return self.finished == self.seeds and not self.edited

    @property
    def variant(self) -> str | None:
        return self.runs[0]["variant"]


def rank_trials(runs: Iterable[RunRow]) -> list[TrialResult]:
    """One game and difficulty after another, each best first. Trials that do not count come after those that do."""
    by_trial = defaultdict(list)
    for run in runs:
        by_trial[run["trial"]].append(run)
    most_seeds = max(map(len, by_trial.values()), default=0)
    results = []
    for seeds in by_trial.values():
        scores = [run["score"] for run in seeds if run["status"] == Status.FINISHED and run["score"] is not None]
        results.append(TrialResult(seeds, most_seeds, len(scores), statistics.fmean(scores) if scores else None))
    places = {variant: place for place, variant in enumerate(dict.fromkeys(trial.variant for trial in results))}

    def order(trial: TrialResult) -> tuple[int, bool, bool, float]:
        return places[trial.variant], trial.edited, not trial.counts, math.inf if trial.score is None else -trial.score

    return sorted(results, key=order)
