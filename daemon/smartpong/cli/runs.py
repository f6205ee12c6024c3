"""Commands that show runs."""

import shlex
from pathlib import Path

from smartpong.cli.common import AsJson, Run, ask, new_app, print_json, print_table, say
from smartpong.core import listing
from smartpong.core.home import Home
from smartpong.core.numbers import duration
from smartpong.protocol.wire import Message

app = new_app()


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the runs. A score with ~ is an estimate from training play; one in brackets is an earlier checkpoint's."""
    runs = ask("ls")["runs"]
    if as_json:
        print_json(runs)
    elif not runs:
        say("There are no runs yet. Try `smartpong train pong-ppo --wait`.")
    else:
        rows = (
            (
                run["run_id"],
                run["name"],
                listing.state(run),
                listing.progress(run),
                listing.speed(run),
                listing.score(run),
                run["game_label"],
                run["device"],
                " ".join(filter(None, (run["group"], run["sweep"]))),
            )
            for run in runs
        )
        print_table(("ID", "NAME", "STATUS", "STEPS", "STEPS/S", "SCORE", "GAME", "DEVICE", "GROUP"), rows)


@app.command()
def show(run: Run, as_json: AsJson = False) -> None:
    """Show a run's state, parameters, checkpoints and events; or, given a sweep's id, its leaderboard."""
    trials = (
        [row for row in ask("ls")["runs"] if row["sweep"] and row["group"] == run] if _sweep_file(run).exists() else []
    )
    if trials and as_json:
        print_json(trials)
    elif trials:
        print_leaderboard(trials)
    else:
        _show_run(run, as_json)


def _sweep_file(group: str, suffix: str = ".json") -> Path:
    return Home().sweep(group[:20], suffix)


def print_leaderboard(trials: list[Message]) -> None:
    print_table(listing.LEADERBOARD, listing.leaderboard(trials))
    winner = _sweep_file(trials[0]["group"], ".toml")
    say(
        f"Train the winner with: smartpong train {shlex.quote(str(winner))}"
        if winner.exists()
        else "No trial has finished."
    )


def _show_run(run: str, as_json: bool) -> None:
    shown = ask("show", run=run)
    if as_json:
        print_json(shown)
        return
    trained = f"{duration(shown['seconds'])} of training"
    facts = {
        "run": f"{shown['run_id']} {shown['name']}",
        "status": listing.state(shown),
        "error": shown["error"],
        "learner": f"{shown['agent']} on {shown['game_label']}, {shown['device']}",
        "steps": f"{listing.progress(shown)} in {trained}, {listing.speed(shown)} a second",
        "score": listing.score(shown),
        "fork of": shown["parent"] and f"{shown['parent']} at step {shown['fork_step']}",
        "checkpoints": " ".join(map(str, shown["checkpoints"])),
    }
    print_table((), ((name, fact) for name, fact in facts.items() if fact))
    print()
    rows = (
        (one["key"], one["value"], "" if one["now"] is None else f"{one['now']:.4g}") for one in shown["parameters"]
    )
    print_table(("PARAMETER", "VALUE", "LIVE VALUE"), rows)
    print()
    events = (
        (event["time"][:19], event["step"], event["kind"], event["key"] or "", event["value"] or "")
        for event in shown["events"]
    )
    print_table(("TIME (UTC)", "STEP", "EVENT", "KEY", "VALUE"), events)
