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
        _print_runs(runs)


def _print_runs(runs: list[RunRow]) -> None:
    has_emulator = any(run["emulator_score"] is not None for run in runs)
    header = ["ID", "NAME", "STATUS", "STEPS", "STEPS/S", "SCORE", "GAME", "DEVICE", "GROUP"]
    if has_emulator:
        header.insert(header.index("DEVICE"), "REAL EMULATOR")
    rows = []
    for run in runs:
        row = [run["run_id"], run["name"], listing.state(run), listing.progress(run), listing.speed(run)]
        row += [listing.score(run), run["game_label"]]
        if has_emulator:
            row.append(listing.emulator_score(run))
        rows.append([*row, run["device"], " ".join(filter(None, (run["group"], run["sweep"])))])
    print_table(header, rows)
    if any("*" in listing.score(run) for run in runs):
        say(listing.CUT_LEGEND)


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
        "run": f"{shown['run_id']} {shown['name']}",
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
        (one["key"], one["value"], "" if one["now"] is None else f"{one['now']:.4g}") for one in shown["parameters"]
    )
    print_table(("PARAMETER", "VALUE", "LIVE VALUE"), rows)
    print()
    events = (
        (event["time"][:19], event["step"], event["kind"], event["key"] or "", _event_value(event))
        for event in shown["events"]
    )
    print_table(("TIME (UTC)", "STEP", "EVENT", "KEY", "VALUE"), events)
