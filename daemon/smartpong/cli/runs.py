"""Commands that show runs."""

from smartpong.cli.common import AsJson, Run, ask, new_app, print_json, print_table, say
from smartpong.core import listing
from smartpong.core.numbers import duration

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
            )
            for run in runs
        )
        print_table(("ID", "NAME", "STATUS", "STEPS", "STEPS/S", "SCORE", "GAME", "DEVICE"), rows)


@app.command()
def show(run: Run, as_json: AsJson = False) -> None:
    """Show a run's state, parameters, checkpoints and events."""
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
