"""How a row of `ls` reads, in commands and in the dashboard alike."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

from smartpong.core.numbers import compact, duration
from smartpong.core.status import ACTIVE, Status
from smartpong.protocol.answers import RunRow
from smartpong.protocol.ranking import rank_trials

LEADERBOARD = ("RANK", "TRIAL", "SCORE", "SEEDS DONE", "STATUS", "RUN")
CUT_LEGEND = "* A time limit cut some of the games behind this score."
ACTION_MARKS = {"stay": ".", "fire": "*", "up": "^", "down": "v", "up+fire": "A", "down+fire": "V"}  # on a court map


def label(run: RunRow) -> str:
    return f"{run['name']} {run['differs']}".rstrip()


def label_of_seeds(run: RunRow) -> str:
    """For all the seeds of its config."""
    return " ".join([run["name"], *(word for word in run["differs"].split() if not word.startswith(("seed=", "#")))])


def shortened(text: str, width: int) -> str:
    """What tells runs apart is at a label's end, so the cut is in its middle."""
    if len(text) <= width:
        return text
    start = max(0, min(10, (width - 1) // 2))
    return f"{text[:start]}…{text[len(text) - (width - start - 1) :]}"


def shown_score(run: RunRow) -> float:
    if run["estimate"] is not None:
        return run["estimate"]
    return -math.inf if run["score"] is None else run["score"]


ORDERS: dict[str, Callable[[RunRow], Any]] = {
    "age": lambda run: 0,
    "score": lambda run: -shown_score(run),
    "name": lambda run: label(run).lower(),
    "status": lambda run: (run["status"] != Status.RUNNING, run["status"] not in ACTIVE, run["status"]),
}


def fits(run: RunRow, words: str) -> bool:
    """Whether each word is somewhere in what a listing shows of the run, or in its note. KEY=VALUE must fit whole."""
    fields = [run["run_id"], label(run), run["status"], run["game"], run["agent"], run["group"], run["sweep"]]
    text = " ".join(filter(None, [*fields, *(f"#{tag}" for tag in run["tags"]), run["note"]])).lower()
    settings = {*text.split(), f"seed={run['seed']}"}
    return all(word in (settings if "=" in word.rstrip("=") else text) for word in words.lower().split())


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
    flag = "*" if run["truncated"] else ""
    return f"{run['score']:.2f}{flag}" if run["status"] == Status.FINISHED else f"({run['score']:.1f}{flag})"


def emulator_score(run: RunRow) -> str:
    return "-" if run["emulator_score"] is None else f"{run['emulator_score']:.2f}"


def cut_note(fraction: float | None) -> str:
    """To follow a score in a sentence."""
    return f", where a time limit cut {100 * fraction:.3g}% of the games" if fraction else ""


def eta(run: RunRow) -> str:
    if run["status"] != Status.RUNNING or not run["steps_per_s"]:
        return "-"
    return duration(max(0, run["steps"] - run["step"]) / run["steps_per_s"])


def leaderboard(runs: Iterable[RunRow]) -> list[tuple[str, ...]]:
    """If the trials differ in their game or its difficulty, each of those has a heading and a ranking of its own."""
    trials = rank_trials(runs)
    has_variants = len({trial.variant for trial in trials}) > 1
    rows: list[tuple[str, ...]] = []
    for variant, same_game in itertools.groupby(trials, key=lambda trial: trial.variant):
        if has_variants:
            rows.append(("", f"On {variant}:", "", "", "", ""))
        for rank, trial in enumerate(same_game, 1):
            first = trial.runs[0]
            unfinished = [run for run in trial.runs if run["status"] != Status.FINISHED]
            status = state(unfinished[0]) if unfinished else str(Status.FINISHED)
            flag = "*" if any(run["truncated"] for run in trial.runs) else ""
            mean = "-" if trial.score is None else f"{trial.score:.2f}{flag}"
            cells = first["name"], mean, f"{trial.finished}/{trial.seeds}"
            if trial.edited:
                rows.append(("-", *cells, "edited", first["run_id"]))
            else:
                rows.append((str(rank), *cells, status, first["run_id"]))
    return rows
