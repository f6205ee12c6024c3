"""The `smartpong-daemon` command."""

import os
import time
from typing import Annotated

import typer

from smartpong.access import launch
from smartpong.access.home_client import HomeClient
from smartpong.cli import completion
from smartpong.cli.common import ask, command_line, new_app, run_app, say, say_warning
from smartpong.cli.dashboard import open_dashboard
from smartpong.cli.play import play
from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.core.text import plain
from smartpong.protocol.client import Client, from_caller
from smartpong.protocol.requests import GetStatus, ShowRun, Train

FIRST_CONFIG = "pong-all"

app = new_app(no_args_is_help=True, help="Trains SmartPong's runs in the background.")


def _first_request(home: Home, configs: list[str], idle: bool, gpus: str | None, local: bool) -> Train | None:
    """Checks everything before anything is started."""
    from smartpong.service.placement import Placement

    if idle and configs:
        raise typer.BadParameter("--idle queues nothing, so it takes no CONFIG.")
    placement = Placement(gpus)
    if not configs and (idle or any((home.path / "runs").glob("*"))):
        return None
    request = from_caller(Train([*configs] or [FIRST_CONFIG], once=True))
    assert isinstance(request, Train)
    if local:  # only a daemon knows what its cluster has
        placement.prepare(request.configs, {}, request.folder, request.gpus)
    return request


@app.command()
def start(
    configs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONFIG...]", help="Presets or TOML files.", autocompletion=completion.configs),
    ] = None,
    idle: Annotated[bool, typer.Option("--idle", help=f"Do not queue {FIRST_CONFIG} on an empty home.")] = False,
    attach: Annotated[bool, typer.Option("--attach", help="Open the dashboard.")] = False,
    gpus: Annotated[str | None, typer.Option(metavar="0,1", help="Use only these GPUs.")] = None,
    max_runs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at a time. By default, as many as there are cores.")
    ] = None,
    foreground: Annotated[bool, typer.Option("--foreground", help="Do not detach: for systemd and Slurm.")] = False,
    until_done: Annotated[bool, typer.Option("--until-done", help="Exit when no run is left to train.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Place runs on this Ray cluster.")] = None,
) -> None:
    """Start the daemon, resume interrupted runs and queue the configs, each only once."""
    from smartpong.service import daemon, logout

    if ray and gpus:
        raise typer.BadParameter("With --ray, the cluster chooses the GPUs. Leave out --gpus.")
    if foreground and attach:
        raise typer.BadParameter("Give --foreground or --attach, not both.")
    home, options = Home(), daemon.Options(gpus, max_runs, until_done, ray)
    request = _first_request(home, configs or [], idle, gpus, local=ray is None)
    if foreground:
        if not daemon.serve(home, options, request, echo=True) and until_done:
            raise SmartPongError("A run did not finish. `smartpong ls` shows which, and `smartpong show RUN` why.")
        return

    client, started = launch.connect(home), False
    try:
        if client is None:
            client, started = launch.launch(home, request, **vars(options))
    except NoDaemon as done:
        say(str(done))
        return
    with client:
        if not started and options != daemon.Options():
            raise SmartPongError("A daemon is already running, with its own options. `smartpong-daemon stop` it first.")
        if not started and request:
            client.ask(request)
        _describe(client, "has started" if started else "is already running")
    if started and (warning := logout.warning()):
        say(warning)
    if attach:
        open_dashboard()
        print("Training goes on in the background.")
    print(f"Attach with: {command_line('smartpong')}")


def _describe(client: Client, news: str) -> None:
    state = client.ask(GetStatus())
    runs = ", ".join(f"{count} {status}" for status, count in state["runs"].items()) or "no runs"
    print(plain(f"The daemon {news}: pid {client.greeting['pid']}, {runs}, home {state['home']}"), flush=True)
    say_warning(state["warning"])


@app.command()
def status() -> None:
    """Say whether the daemon is up. Exits 0 only if it is."""
    with Client() as client:
        _describe(client, "is running")


@app.command()
def stop() -> None:
    """Checkpoint every run and wait for the daemon to exit. The next start resumes them."""
    try:
        launch.stop(Home())
        print("The daemon has stopped.")
    except NoDaemon:
        print("No daemon is running.")


@app.command()
def logs(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Print this run's log instead.", autocompletion=completion.runs),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing as the log grows.")] = False,
) -> None:
    """Print the daemon's log."""
    home = Home()
    path = home.run_log(ask(ShowRun(run))["run_id"]) if run else home.daemon_log
    if not path.exists():
        raise SmartPongError("There is no log yet: nothing has been started.")
    with path.open(errors="replace") as file:
        while (text := file.read(1 << 16)) or follow:
            print(plain(text), end="", flush=True)
            time.sleep(0 if text else 0.2)
            if file.tell() > os.fstat(file.fileno()).st_size:  # its older lines were dropped
                file.seek(0, os.SEEK_END)


@app.command(hidden=True)
def bridge() -> None:
    """Speak the protocol on stdin and stdout, for `smartpong --host`."""
    from smartpong.access import remote

    remote.bridge(HomeClient(Home()))


app.command(hidden=True)(play)  # for `smartpong --host` too


def main() -> None:
    run_app(app)
