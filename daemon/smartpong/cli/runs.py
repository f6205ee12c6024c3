"""Commands that show runs."""

import shlex

from smartpong.cli.common import AsJson, RunArgument, ask, new_app, print_json, print_table, say
from smartpong.core.home import Home
from smartpong.core.numbers import duration
from smartpong.protocol import listing
from smartpong.protocol.answers import EventRow, RunRow
from smartpong.protocol.requests import ListRuns, ShowRun

app = new_app()


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the runs. A score with ~ is an estimate from training play; one in brackets is an earlier checkpoint's."""
    runs = ask(ListRuns())["runs"]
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
    winner = Home().sweep(str(trials[0]["group"]), ".toml")
    if winner.exists():
        say(f"Train the winner with: smartpong train {shlex.quote(str(winner))}")
    else:
        say("No trial has finished.")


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
        "run": f"{shown['run_id']} {shown['name']}",
        "status": listing.state(shown),
        "error": shown["error"],
        "learner": f"{shown['agent']} on {shown['game_label']}, {shown['device']}",
        "code": " ".join(shown["config"].get("code", ())),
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
        (event["time"][:19], event["step"], event["kind"], event["key"] or "", _event_value(event))
        for event in shown["events"]
    )
    print_table(("TIME (UTC)", "STEP", "EVENT", "KEY", "VALUE"), events)
