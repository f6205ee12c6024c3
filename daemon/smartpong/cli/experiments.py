"""Commands for sweeps, and for recording play to learn from."""

import time
from pathlib import Path
from typing import Annotated

import typer

from smartpong.cli import completion
from smartpong.cli.common import (
    Assignments,
    Best,
    RunArgument,
    StepOption,
    Trust,
    Wait,
    ask,
    count,
    new_app,
    say,
    say_warning,
)
from smartpong.cli.progress import bars
from smartpong.cli.runs import print_leaderboard
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.text import split_assignments
from smartpong.protocol.client import Client
from smartpong.protocol.ranking import rank_trials
from smartpong.protocol.requests import GetSweep, StartSweep

POLL = 0.2

app = new_app()


@app.command()
def sweep(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A preset or TOML file with a [sweep] table.", autocompletion=completion.configs
        ),
    ],
    assignments: Assignments = None,
    wait: Wait = False,
) -> None:
    """Try a grid or a search of parameters in the daemon, and print the group's id."""
    state = ask(StartSweep(file, split_assignments(assignments or [])))
    group = state["group"]
    print(group, flush=True)
    say_warning(state.get("warning", ""))
    if not wait:
        return
    client = Client()
    with bars() as display:
        task = display.add_task(state["name"], total=state["trials"], note="")
        while not (state := client.ask(GetSweep(group)))["done"]:
            if state["held"]:
                raise SmartPongError(
                    f"The sweep is held. `smartpong resume {group}` goes on; see also the daemon's log."
                )
            display.update(task, completed=state["ended"], note=f"{state['ended']} of {state['trials']} trials")
            time.sleep(POLL)
    if trials := [run for run in client.ls() if run["group"] == group]:
        print_leaderboard(trials)
    raise typer.Exit(not any(trial.counts for trial in rank_trials(trials)))


@app.command()
def record(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The Parquet file to write.")] = Path("dataset.parquet"),
    steps: Annotated[int, typer.Option(parser=count, metavar="N", help="Steps to record, at least.")] = 1_000_000,
    epsilon: Annotated[float, typer.Option(min=0, max=1, help="The chance of a random action.")] = 0.1,
    seed: Annotated[int, typer.Option(min=0, help="The same seed records the same play.")] = 0,
    step: StepOption = None,
    best: Best = False,
    trust: Trust = False,
) -> None:
    """Write a run's play as transitions, for `dataset = FILE` to learn from."""
    from smartpong.access.trained import load_trained, running_code_of
    from smartpong.store import datasets
    from smartpong.store.archive import Archive

    archive = Archive(Home())
    found = archive.find(run)
    datasets.check_size(found.settings.game, steps, out)
    config, checkpoint = load_trained(archive, found, step, best, trust=trust)
    from smartpong.inference.recording import record_play

    with bars() as display, running_code_of(found, archive.home):
        task = display.add_task(f"Recording {found.name}", total=steps, note="")
        columns, score = record_play(
            config, checkpoint.state, steps, epsilon, seed, lambda done: display.advance(task, done)
        )
    datasets.write(out, config.game, columns)
    say(f"{len(columns['action']):,} steps, whose play scores about {'-' if score is None else f'{score:.1f}'}.")
    print(out)
