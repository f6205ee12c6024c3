"""The command that lets a person play."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smartpong.cli import completion
from smartpong.cli.common import new_app, say
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.text import split_assignments

if TYPE_CHECKING:
    from smartpong.training.match import Match

app = new_app()


def _match(run: str | None, game_id: str | None, overrides: dict[str, str], record: Path | None) -> "Match":
    from smartpong.config.registry import GAMES, find_game
    from smartpong.config.run import build, complete
    from smartpong.config.sources import override
    from smartpong.store.archive import Archive

    table = {"game": {"id": game_id or "classic"}, "agent": {"id": "random"}}
    if run:
        stored = Archive(Home()).find(run).settings.table()["game"]
        if stored["id"] != "classic" or game_id not in (None, "classic"):
            raise SmartPongError(
                f"Only classic has two sides, and this run plays {stored['id']}. Train an opponent with "
                "`smartpong train classic-dqn`, or play alone with `smartpong play --game GAME`."
            )
        table["game"] = stored
    name, model = find_game(table["game"]["id"])
    if not model.on_device:
        raise SmartPongError(
            f"Only the built-in games can be played: {', '.join(g for g in GAMES if GAMES[g].on_device)}."
        )
    people = {"actions": 4} if name == "snake" else {}
    game = build(complete(override(table, people | overrides), Path.cwd())).game

    if record:
        from smartpong.store import datasets

        datasets.check_size(game, 2, record)
    from smartpong.api import load_policy
    from smartpong.training.match import Match
    from smartpong.training.recording import Tape

    return Match(game, load_policy(run) if run else None, Tape() if record else None)


@app.command()
def play(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN] [KEY=VALUE...]",
            help="A run of classic to play against, and game parameters.",
            autocompletion=completion.runs,
        ),
    ] = None,
    game: Annotated[str | None, typer.Option(help="pong, classic (the default), snake or car.")] = None,
    window: Annotated[bool, typer.Option("--window", help="Play in a pygame window, not in the terminal.")] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write your play as a dataset; against a RUN, the agent's play.")
    ] = None,
) -> None:
    """Play a built-in game with the arrow keys, or play classic against a trained agent."""
    words = words or []
    run = words.pop(0) if words and "=" not in words[0] else None
    if not window and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise SmartPongError("Playing needs a terminal, or --window.")
    match = _match(run, game, split_assignments(words), record)
    if window:
        from smartpong.games.painting import play_in_window

        play_in_window(match)
    else:
        from smartpong_tui.arcade import Arcade

        Arcade(match, ascii_only=not sys.stdout.encoding.lower().startswith("utf")).run()
    say(f"Your score: {match.score + 0:g}")
    if record and match.tape and len(match.tape.steps) > 1:
        from smartpong.store import datasets

        datasets.write(record, match.game.config, match.tape.columns())
        say(f"{len(match.tape.steps):,} steps are in {record}.")
