"""The `smartpong` command."""

from typing import Annotated

import typer

from smartpong.cli import analyse, catalogue, court_map, doctor, evaluate, experiments, play, runs, steer
from smartpong.cli.common import new_app, run_app
from smartpong.cli.dashboard import open_dashboard

app = new_app()
for module in (steer, runs, evaluate, analyse, experiments, play, court_map, catalogue, doctor):
    app.add_typer(module.app)


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    host: Annotated[
        str | None, typer.Option(metavar="BOX", help="Watch the daemon of another machine, through ssh.")
    ] = None,
    remote_command: Annotated[
        str, typer.Option(metavar="COMMAND", help="How to run smartpong-daemon in that machine's shell.")
    ] = "smartpong-daemon",
    read_only: Annotated[bool, typer.Option("--read-only", help="Watch, with no keys that change anything.")] = False,
    ascii_only: Annotated[bool, typer.Option("--ascii", help="Draw with ASCII characters only.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train, watch and steer a Pong agent. With no command, this opens the dashboard."""
    if version:
        from importlib import metadata

        print(f"smartpong {metadata.version('smartpong')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        open_dashboard(host, remote_command, read_only=read_only, ascii_only=ascii_only)
    elif host or read_only or ascii_only:
        raise typer.BadParameter(
            "--host, --read-only and --ascii are for the dashboard. Run commands with `ssh BOX ...`."
        )


def main() -> None:
    run_app(app)
