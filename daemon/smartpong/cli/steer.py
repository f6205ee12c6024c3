"""Commands that start and change runs."""

import json
from typing import Annotated

import typer

from smartpong.access.launch import connect, submit
from smartpong.cli import completion
from smartpong.cli.common import Assignments, Run, Runs, Step, Wait, ask, count, new_app, say, say_warning
from smartpong.cli.progress import follow, outcome
from smartpong.core.errors import NoDaemon
from smartpong.core.home import Home
from smartpong.core.text import split_assignments
from smartpong.protocol.client import Client, is_settled, train_request

app = new_app()


@app.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A preset's name or a TOML file.", autocompletion=completion.configs)
    ],
    assignments: Assignments = None,
    wait: Wait = False,
    paused: Annotated[bool, typer.Option("--paused", help="Queue it paused, to edit before it starts.")] = False,
) -> None:
    """Queue a config, and print the ids of its runs."""
    client, answer = submit(Home(), train_request([config], split_assignments(assignments or [])), paused=paused)
    print("\n".join(answer["runs"]), flush=True)
    say_warning(answer)
    if wait:
        follow(client, answer["runs"])


@app.command("set")
def set_values(
    run: Run,
    assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...", help="Such as lr=1e-3 or lr=1e-2..0.")],
    at: Annotated[int | None, typer.Option(parser=count, metavar="STEP", help="Apply it from this step.")] = None,
) -> None:
    """Edit a run's live parameters."""
    answer = ask("set", run=run, values=split_assignments(assignments), at=at)
    for key, value in answer["values"].items():
        print(f"{answer['run']}: {key} = {json.dumps(value)} from step {answer['step']}")


@app.command()
def fork(run: Run, assignments: Assignments = None, step: Step = None, wait: Wait = False) -> None:
    """Start a new run from a checkpoint: the latest, or of a finished run the middle one."""
    answer = ask("fork", run=run, step=step, overrides=split_assignments(assignments or []))
    print(answer["run"], flush=True)
    restarted = " Its schedules start again over those steps." if answer["restarted"] else ""
    say(f"It trains from step {answer['step']:,} to {answer['steps']:,}.{restarted}")
    if wait:
        follow(Client(), [answer["run"]])


@app.command()
def pause(runs: Runs) -> None:
    """Checkpoint runs and free their seats, until they are resumed."""
    for row in ask("pause", runs=runs)["runs"]:
        say(outcome(row))


@app.command()
def resume(
    words: Annotated[
        list[str],
        typer.Argument(metavar="RUN... [KEY=VALUE...]", help="steps=N trains further.", autocompletion=completion.runs),
    ],
    wait: Wait = False,
) -> None:
    """Go on with paused, stopped or failed runs, or train finished ones further."""
    names = [word for place, word in enumerate(words) if place == 0 or "=" not in word]
    rows = ask("resume", runs=names, values=split_assignments(word for word in words[1:] if "=" in word))["runs"]
    if not rows:
        say("No run of that group is left to resume.")
    for row in rows:
        restarted = f" Its schedules start again, and end at step {row['steps']:,}." if row["restarted"] else ""
        say(f"{row['run_id']} {row['name']} goes on from step {row['step']:,}.{restarted}")
    if wait:
        follow(Client(), [row["run_id"] for row in rows])


@app.command()
def stop(runs: Runs) -> None:
    """End runs at a checkpoint. They can still be resumed."""
    for row in ask("stop", runs=runs)["runs"]:
        say(outcome(row))


@app.command()
def wait(runs: Runs) -> None:
    """Wait until runs end, and fail if one does."""
    if client := connect(Home()):
        follow(client, runs)
        return
    rows = [ask("show", run=run) for run in runs]
    for row in rows:
        say(outcome(row))
    if not all(map(is_settled, rows)):
        raise NoDaemon("No daemon is running, so it would never end. Start one with `smartpong-daemon start`.")
    raise typer.Exit(any(row["error"] for row in rows))


@app.command()
def rm(runs: Runs) -> None:
    """Delete runs and all their files. Their forks stay whole."""
    for run_id in ask("rm", runs=runs)["runs"]:
        say(f"{run_id} is removed.")
