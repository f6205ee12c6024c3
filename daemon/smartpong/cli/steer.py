"""Commands that start and change runs."""

import json
from typing import Annotated

import typer

from smartpong.access.launch import connect
from smartpong.cli import completion
from smartpong.cli.common import (
    Assignments,
    RunArgument,
    RunsArgument,
    StepOption,
    Trust,
    Wait,
    ask,
    count,
    new_app,
    say,
    say_warning,
)
from smartpong.cli.progress import follow, outcome
from smartpong.core.errors import NoDaemon
from smartpong.core.home import Home
from smartpong.core.text import split_assignments
from smartpong.protocol import requests
from smartpong.protocol.client import Client, is_settled

app = new_app()


@app.command()
def train(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIG... [KEY=VALUE...]",
            help="Presets, learners or TOML files, then changes such as game=CartPole-v1, lr=1e-3 or seed=1..5.",
            autocompletion=completion.configs,
        ),
    ],
    wait: Wait = False,
    paused: Annotated[bool, typer.Option("--paused", help="Queue it paused, to edit before it starts.")] = False,
) -> None:
    """Queue configs, and print the ids of their runs."""
    first_change = next((place for place, word in enumerate(words) if place and "=" in word), len(words))
    if words[first_change:][:1] == ["="]:  # as in `lr = 1`, where lr is no config
        first_change -= 1
    answer = ask(requests.Train([*words[:first_change]], split_assignments(words[first_change:]), paused=paused))
    print("\n".join(answer["runs"]), flush=True)
    say_warning(answer["warning"])
    if wait:
        follow(Client(), answer["runs"])


@app.command("set")
def set_values(
    run: RunArgument,
    assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...", help="Such as lr=1e-3 or lr=1e-2..0.")],
    at: Annotated[int | None, typer.Option(parser=count, metavar="STEP", help="Apply it from this step.")] = None,
) -> None:
    """Edit a run's live parameters."""
    answer = ask(requests.SetValues(run, split_assignments(assignments), at))
    for key, value in answer["values"].items():
        print(f"{answer['run']}: {key} = {json.dumps(value)} from step {answer['step']}")


@app.command()
def fork(
    run: RunArgument, assignments: Assignments = None, step: StepOption = None, wait: Wait = False, trust: Trust = False
) -> None:
    """Start a new run from a checkpoint: the latest, or of a finished run the middle one."""
    answer = ask(requests.Fork(run, split_assignments(assignments or []), step, trust=trust))
    print(answer["run"], flush=True)
    restarted = " Its schedules start again over those steps." if answer["restarted"] else ""
    say(f"It trains from step {answer['step']:,} to {answer['steps']:,}.{restarted}")
    say_warning(answer["warning"])
    if wait:
        follow(Client(), [answer["run"]])


@app.command()
def pause(runs: RunsArgument) -> None:
    """Checkpoint runs and free their cores, until they are resumed."""
    for row in ask(requests.Pause(runs))["runs"]:
        say(outcome(row))


@app.command()
def resume(
    words: Annotated[
        list[str],
        typer.Argument(metavar="RUN... [KEY=VALUE...]", help="steps=N trains further.", autocompletion=completion.runs),
    ],
    wait: Wait = False,
    trust: Trust = False,
) -> None:
    """Go on with paused, stopped or failed runs, or train finished ones further."""
    names = [word for place, word in enumerate(words) if place == 0 or "=" not in word]
    values = split_assignments(word for word in words[1:] if "=" in word)
    rows = ask(requests.Resume(names, values, trust=trust))["runs"]
    if not rows:
        say("None of those runs is left to resume.")
    for row in rows:
        restarted = f" Its schedules start again, and end at step {row['steps']:,}." if row["restarted"] else ""
        say(f"{row['run_id']} {row['name']} goes on from step {row['step']:,}.{restarted}")
        say_warning(row["warning"])
    if wait:
        follow(Client(), [row["run_id"] for row in rows])


@app.command()
def stop(runs: RunsArgument) -> None:
    """End runs at a checkpoint. They can still be resumed."""
    for row in ask(requests.Stop(runs))["runs"]:
        say(outcome(row))


@app.command()
def wait(runs: RunsArgument) -> None:
    """Wait until runs end, and fail if one does."""
    if client := connect(Home()):
        follow(client, runs)
        return
    rows = ask(requests.ListRuns(runs=runs))["runs"]
    for row in rows:
        say(outcome(row))
    if not all(map(is_settled, rows)):
        raise NoDaemon("No daemon is running, so it would never end. Start one with `smartpong-daemon start`.")
    raise typer.Exit(any(row["error"] for row in rows))


@app.command()
def rm(runs: RunsArgument) -> None:
    """Delete runs and all their files. Their forks stay whole."""
    for run_id in ask(requests.Remove(runs))["runs"]:
        say(f"{run_id} is removed.")
