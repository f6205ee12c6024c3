"""What the commands share: arguments, output, and how errors end a program."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from smartpong.access.home_client import HomeClient
from smartpong.cli import completion
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.numbers import parse_count
from smartpong.core.text import plain
from smartpong.protocol.requests import Request


def count(text: str) -> int:
    try:
        return parse_count(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="An id, the start of one, or a name.", autocompletion=completion.runs)
]
RunsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="RUN...", help="Ids, starts of ids, names, groups or sweeps.", autocompletion=completion.runs
    ),
]
Assignments = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE...]", help="Such as lr=1e-3, lr=1e-2..0 or game.envs=512.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StepOption = Annotated[int | None, typer.Option(parser=count, metavar="N", help="Take the checkpoint at this step.")]
Best = Annotated[bool, typer.Option("--best", help="Take the checkpoint with the best score.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Import the run's own Python files, though you have never named them.")
]
Wait = Annotated[bool, typer.Option("--wait", help="Show progress until it ends, and fail if it does.")]


def new_app(**options: Any) -> typer.Typer:
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        **options,
    )


def run_app(app: typer.Typer) -> None:
    # A name that the terminal's encoding lacks must not end a listing.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except SmartPongError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename or 'A file'}: {error.strerror or error}.")
        sys.exit(1)


def ask[A](request: Request[A]) -> A:
    return HomeClient(Home()).ask(request)


def say(text: str) -> None:
    """For people. Results, which scripts read, go to stdout."""
    print(plain(text), file=sys.stderr)


def say_warning(warning: str) -> None:
    if warning:
        say(f"warning: {warning}")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[plain(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


def command_line(program: str) -> str:
    """How to type one of our programs in the caller's shell, whose PATH may not have it."""
    beside = Path(sys.executable).with_name(program)
    found = shutil.which(program)
    command = program if not beside.exists() or (found and beside.samefile(found)) else shlex.quote(str(beside))
    return f"SMARTPONG_HOME={shlex.quote(str(Home().path))} {command}" if os.environ.get("SMARTPONG_HOME") else command
