"""Commands that show runs."""

import shlex
import shutil
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from smartpong.cli.common import AsJson, RunArgument, ask, new_app, print_json, print_table, say
from smartpong.core.errors import unknown
from smartpong.core.home import Home
from smartpong.core.numbers import duration
from smartpong.protocol import listing
from smartpong.protocol.answers import EventRow, RunRow
from smartpong.protocol.requests import Annotate, ListRuns, ShowRun

LEAST_NEEDED = ("GROUP", "DEVICE", "STEPS/S", "GAME", "TAGS", "STEPS")  # the columns that a narrow terminal drops first
MIN_NAME_WIDTH = 16

app = new_app()


@app.command()
def ls(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD...]", help="Only runs that have each in their name, status, game, tags or note."),
    ] = None,
    sort: Annotated[str, typer.Option(metavar="BY", help=f"One of {', '.join(listing.ORDERS)}.")] = "age",
    as_json: AsJson = False,
) -> None:
    """List the runs. A score with ~ is an estimate from training play; one in brackets is an earlier checkpoint's."""
    if sort not in listing.ORDERS:
        raise unknown("order", sort, listing.ORDERS)
    every = ask(ListRuns())["runs"]
    runs = [run for run in every if listing.fits(run, " ".join(words))] if words else every
    runs.sort(key=listing.ORDERS[sort])
    if as_json:
        print_json(runs)
    elif not runs:
        say("No run fits those words." if every else "There are no runs yet. Try `smartpong train pong-ppo --wait`.")
    else:
        _print_runs(runs)


def _fit_terminal(columns: dict[str, list[str]]) -> None:
    def excess() -> int:
        widths = [max(len(title), *map(len, cells)) + 2 for title, cells in columns.items()]
        return sum(widths) - 2 - shutil.get_terminal_size().columns

    for title in LEAST_NEEDED:
        if excess() > 0:
            columns.pop(title, None)
    width = max(MIN_NAME_WIDTH, max(map(len, columns["NAME"])) - max(0, excess()))
    columns["NAME"] = [listing.shortened(name, width) for name in columns["NAME"]]


def _print_runs(runs: list[RunRow]) -> None:
    cells: dict[str, Callable[[RunRow], str]] = {
        "ID": lambda run: run["run_id"],
        "NAME": listing.label,
        "STATUS": listing.state,
        "STEPS": listing.progress,
        "STEPS/S": listing.speed,
        "SCORE": listing.score,
        "GAME": lambda run: run["game_label"],
        "REAL EMULATOR": listing.emulator_score,
        "DEVICE": lambda run: run["device"],
        "GROUP": lambda run: " ".join(filter(None, (run["group"], run["sweep"]))),
        "TAGS": lambda run: " ".join(run["tags"]),
    }
    if all(run["emulator_score"] is None for run in runs):
        del cells["REAL EMULATOR"]
    if not any(run["tags"] for run in runs):
        del cells["TAGS"]
    columns = {title: list(map(cell, runs)) for title, cell in cells.items()}
    if sys.stdout.isatty():
        _fit_terminal(columns)
    print_table(list(columns), zip(*columns.values(), strict=True))
    if any("*" in listing.score(run) for run in runs):
        say(listing.CUT_LEGEND)


@app.command()
def rename(run: RunArgument, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Give a run another name."""
    row = ask(Annotate(run, name=name))
    say(f"{row['run_id']} is now {row['name']}.")


@app.command()
def tag(
    runs: RunArgument,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags off.")] = False,
) -> None:
    """Add tags to all the runs that RUN fits. `ls` and the dashboard filter by them."""
    for row in ask(ListRuns(runs=[runs]))["runs"]:
        wanted = [one for one in row["tags"] if one not in tags] if remove else [*row["tags"], *tags]
        say(f"{row['run_id']} has the tags: {' '.join(ask(Annotate(row['run_id'], tags=wanted))['tags']) or 'none'}")


@app.command()
def note(run: RunArgument, text: Annotated[str, typer.Argument(metavar="TEXT", help="Empty removes it.")]) -> None:
    """Replace a run's note."""
    ask(Annotate(run, note=text))


@app.command()
def show(run: RunArgument, as_json: AsJson = False) -> None:
    """Show a run's state, parameters, checkpoints and events; or, given a sweep, its leaderboard."""
    rows = ask(ListRuns(runs=[run]))["runs"]
    is_one_sweep = len({row["group"] for row in rows}) == 1 and rows[0]["sweep"]
    if not (is_one_sweep and run in (rows[0]["group"], rows[0]["sweep"])):
        _show_run(run, as_json)
    elif as_json:
        print_json(rows)
    else:
        print_leaderboard(rows)


def print_leaderboard(trials: list[RunRow]) -> None:
    print_table(listing.LEADERBOARD, listing.leaderboard(trials))
    if any(run["truncated"] for run in trials):
        say(listing.CUT_LEGEND)
    winner = Home().sweep(str(trials[0]["group"]), ".toml")
    if winner.exists():
        say(f"Train the winner with: smartpong train {shlex.quote(str(winner))}")
    elif len({run["variant"] for run in trials}) > 1:
        say("The trials differ in their game or its difficulty, so there is no one winner.")
    else:
        say("No trial has finished unedited.")


def _event_value(event: EventRow) -> str:
    if event["kind"] == "code":
        return "its new text, which --json prints"
    return event["value"] or ""


def _show_run(run: str, as_json: bool) -> None:
    shown = ask(ShowRun(run))
    if as_json:
        print_json(shown)
        return
    trained = f"{duration(shown['seconds'])} of training"
    facts = {
        "run": f"{shown['run_id']} {listing.label(shown)}",
        "tags": " ".join(shown["tags"]),
        "note": shown["note"],
        "status": listing.state(shown),
        "error": shown["error"],
        "learner": f"{shown['agent']} on {shown['game_label']}, {shown['device']}",
        "code": " ".join(shown["config"].get("code", ())),
        "steps": f"{listing.progress(shown)} in {trained}, {listing.speed(shown)} a second",
        "score": listing.score(shown).replace("*", "") + listing.cut_note(shown["truncated"]),
        "real emulator": shown["emulator_score"] is not None and listing.emulator_score(shown),
        "fork of": shown["parent"] and f"{shown['parent']} at step {shown['fork_step']}",
        "checkpoints": " ".join(map(str, shown["checkpoints"])),
    }
    print_table((), ((name, fact) for name, fact in facts.items() if fact))
    print()
    rows = (
        (one["key"], one["value"], "" if one["now"] is None else f"{one['now']:.4g}")
        for one in shown["parameters"]
        if one["applies"]
    )
    print_table(("PARAMETER", "VALUE", "LIVE VALUE"), rows)
    print()
    events = (
        (event["time"][:19], event["step"], event["kind"], event["key"] or "", _event_value(event))
        for event in shown["events"]
    )
    print_table(("TIME (UTC)", "STEP", "EVENT", "KEY", "VALUE"), events)
