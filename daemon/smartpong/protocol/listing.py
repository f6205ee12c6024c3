"""How a row of `ls` reads, in commands and in the dashboard alike."""

from collections.abc import Iterable

from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status
from smartpong.protocol.answers import RunRow
from smartpong.protocol.ranking import rank_trials

LEADERBOARD = ("RANK", "TRIAL", "SCORE", "SEEDS DONE", "STATUS", "RUN")


def state(run: RunRow) -> str:
    """The status, or for a running run what it is busy with, if that is not plain training."""
    if run["status"] != Status.RUNNING:
        return run["status"]
    if run["phase"] and run["phase"] != "training":
        return run["phase"]
    return "paced" if run["pace"] else "running"


def progress(run: RunRow) -> str:
    return f"{compact(min(run['step'], run['steps']))}/{compact(run['steps'])}"


def speed(run: RunRow) -> str:
    return compact(run["steps_per_s"]) if run["steps_per_s"] else "-"


def score(run: RunRow) -> str:
    """While a run trains, the estimate from its latest play, with a tilde. An earlier checkpoint's is in brackets."""
    if run["estimate"] is not None:
        return f"~{run['estimate']:.1f}"
    if run["score"] is None:
        return "-"
    return f"{run['score']:.2f}" if run["status"] == Status.FINISHED else f"({run['score']:.1f})"


def eta(run: RunRow) -> str:
    if run["status"] != Status.RUNNING or not run["steps_per_s"]:
        return "-"
    return duration(max(0, run["steps"] - run["step"]) / run["steps_per_s"])


def leaderboard(runs: Iterable[RunRow]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for rank, trial in enumerate(rank_trials(runs), 1):
        first = trial.runs[0]
        unfinished = [run for run in trial.runs if run["status"] != Status.FINISHED]
        status = state(unfinished[0]) if unfinished else str(Status.FINISHED)
        mean = "-" if trial.score is None else f"{trial.score:.2f}"
        rows.append((str(rank), first["name"], mean, f"{trial.finished}/{len(trial.runs)}", status, first["run_id"]))
    return rows
