"""Progress on stderr: bars on a terminal, and a line now and then in a log."""

import os
import sys
import time
from typing import TYPE_CHECKING

import typer

from smartpong.cli.common import say
from smartpong.core.numbers import compact, duration
from smartpong.core.status import Status
from smartpong.protocol import listing
from smartpong.protocol.answers import RunRow
from smartpong.protocol.client import Client

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

LOG_SECONDS = 10


def bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TextColumn("{task.fields[note]}", markup=False),
    )
    terminal = os.fdopen(os.dup(2), "w", errors="backslashreplace")  # its own, since a game's output is redirected
    return Progress(
        *columns,
        console=Console(file=terminal),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not sys.stderr.isatty(),
    )


def outcome(run: RunRow) -> str:
    title = f"{run['run_id']} {run['name']} is {run['status']}"
    if run["error"]:
        return f"{title}: {run['error']}"
    if run["status"] != Status.FINISHED:
        return f"{title} at step {run['step']:,}."
    trained = f"{compact(run['step'])} steps in {duration(run['seconds'])} of training"
    score = listing.score(run).removesuffix("*")
    return f"{title}: score {score} on {run['game_label']}{listing.cut_note(run['truncated'])}, {trained}."


def follow(client: Client, runs: list[str]) -> None:
    """Waits for the runs, and exits non-zero if one meets a fault."""
    tasks: dict[str, TaskID] = {}
    logged: dict[str, float] = {}

    def show(run: RunRow) -> None:
        run_id, state = run["run_id"], listing.state(run)
        note = f"{state} {listing.progress(run)}  score {listing.score(run)}  {listing.speed(run)} steps/s"
        if run_id not in tasks:
            tasks[run_id], logged[run_id] = display.add_task(f"{run_id} {run['name']}", note=note), 0.0
        display.update(tasks[run_id], completed=run["step"], total=run["steps"], note=note)
        if display.disable and run["status"] == Status.RUNNING and time.monotonic() - logged[run_id] > LOG_SECONDS:
            logged[run_id] = time.monotonic()
            say(f"{run_id} {note}")

    try:
        with bars() as display:
            rows = client.wait(*runs, watch=show)
    except KeyboardInterrupt:
        say(f"Training goes on. `smartpong stop {' '.join(runs)}` ends it.")
        raise typer.Exit(130) from None
    for row in rows:
        say(outcome(row))
    if any(row["error"] for row in rows):
        raise typer.Exit(1)
