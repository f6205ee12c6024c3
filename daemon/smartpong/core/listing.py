"""How a row of `ls` reads, in commands and in the dashboard alike."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status

Row = Mapping[str, Any]
LEADERBOARD = ("RANK", "TRIAL", "SCORE", "SEEDS DONE", "STATUS", "RUN")


def state(run: Row) -> str:
    """The status, or for a running run what it is busy with, if that is not plain training."""
    if run["status"] != Status.RUNNING:
        return run["status"]
    return run["phase"] if run["phase"] != "training" else "paced" if run["pace"] else "running"


def progress(run: Row) -> str:
    return f"{compact(min(run['step'], run['steps']))}/{compact(run['steps'])}"


def speed(run: Row) -> str:
    return compact(run["steps_per_s"]) if run["steps_per_s"] else "-"


def score(run: Row) -> str:
    """While a run trains, the estimate from its latest play, with a tilde. An earlier checkpoint's is in brackets."""
    if run["estimate"] is not None:
        return f"~{run['estimate']:.1f}"
    if run["score"] is None:
        return "-"
    return f"{run['score']:.2f}" if run["status"] == Status.FINISHED else f"({run['score']:.1f})"


def eta(run: Row) -> str:
    if run["status"] != Status.RUNNING or not run["steps_per_s"]:
        return "-"
    return duration(max(0, run["steps"] - run["step"]) / run["steps_per_s"])


def leaderboard(runs: Iterable[Row]) -> list[tuple[str, ...]]:
    """A sweep's trials by their mean over seeds. Those that all seeds have finished come first."""
    trials = defaultdict(list)
    for run in runs:
        trials[run["trial"]].append(run)
    ranked = []
    for seeds in trials.values():
        scores = [run["score"] for run in seeds if run["status"] == Status.FINISHED]
        status = next((state(run) for run in seeds if run["status"] != Status.FINISHED), str(Status.FINISHED))
        mean = statistics.fmean(scores) if scores else None
        cells = (
            seeds[0]["name"],
            "-" if mean is None else f"{mean:.2f}",
            f"{len(scores)}/{len(seeds)}",
            status,
            seeds[0]["run_id"],
        )
        ranked.append(((len(scores) < len(seeds), mean is None, -(mean or 0)), cells))
    return [(str(rank), *cells) for rank, (_, cells) in enumerate(sorted(ranked, key=lambda one: one[0]), 1)]
