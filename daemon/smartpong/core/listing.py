"""How a row of `ls` reads, in commands and in the dashboard alike."""

from collections.abc import Mapping
from typing import Any

from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status

Row = Mapping[str, Any]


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
    """While a run trains, the estimate from its latest play, marked with a tilde."""
    if run["estimate"] is not None:
        return f"~{run['estimate']:.1f}"
    return "-" if run["score"] is None else f"{run['score']:.2f}"


def eta(run: Row) -> str:
    if run["status"] != Status.RUNNING or not run["steps_per_s"]:
        return "-"
    return duration(max(0, run["steps"] - run["step"]) / run["steps_per_s"])
