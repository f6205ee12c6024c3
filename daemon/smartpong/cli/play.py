"""The command that lets a person play."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smartpong.cli import completion
from smartpong.cli.common import Best, StepOption, Trust, new_app, say
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.text import split_assignments

if TYPE_CHECKING:
    from smartpong.play.match import Match

app = new_app()


def _match(
    run: str | None, game_id: str | None, overrides: dict[str, str], record: Path | None, checkpoint: dict[str, Any]
) -> "Match":
    """`checkpoint` has the keywords of `load_policy`."""
    from smartpong.config.registry import GAMES, find_game
    from smartpong.config.run import build
    from smartpong.config.sources import override
    from smartpong.config.tables import complete, evaluation_game
    from smartpong.core.user_code import look_in
    from smartpong.store.archive import Archive

    if run:
        rival = Archive(Home()).find(run)
        stored = rival.settings.game
        if not stored.two_sided or stored.declaration:
            raise SmartPongError(
                f"Only Pong and classic have two sides, and this run plays {stored.id}. Train an opponent with "
                "`smartpong train pong-ppo`, or play alone with `smartpong play --game GAME`."
            )
        if not stored.on_device:
            stored = evaluation_game(rival.settings, "pong", Path.cwd())
        if game_id not in (None, stored.id):
            raise SmartPongError(f"This run plays {stored.id}, so leave out --game.")
        table = {"game": stored.model_dump(mode="json"), "agent": {"id": "random"}}
    else:
        table = override({"agent": {"id": "random"}}, {"game.id": game_id or "classic"}, Path.cwd())
    model = find_game(table["game"])[1]
    if not model.on_device:
        playable = ", ".join(name for name, other in GAMES.items() if other.on_device)
        raise SmartPongError(f"Only the built-in games can be played: {playable}. So can a tensor game of your own.")
    game = build(complete(override(table, model.human_settings | overrides, Path.cwd()), Path.cwd())).game
    if game.declaration:
        look_in(Path.cwd())

    if record:
        from smartpong.store import datasets

        datasets.check_size(game, 2, record)
    say("Loading the game.")
    from smartpong.api import load_policy
    from smartpong.inference.recording import Recorder
    from smartpong.play.match import Match

    recorder = Recorder() if record else None
    if not run:
        return Match(game, None, recorder)
    if rival.settings.agent.layout(game) != rival.settings.agent.layout(rival.settings.game):
        raise SmartPongError("With those settings the agent would see or act in another way than it has learned.")
    return Match(game, load_policy(rival.run_id, **checkpoint), recorder, rival.name)


@app.command()
def play(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN] [KEY=VALUE...]",
            help="A run of Pong or classic to play against, and game parameters.",
            autocompletion=completion.runs,
        ),
    ] = None,
    game: Annotated[
        str | None, typer.Option(help="pong, classic (the default), snake, car or your own module:Class.")
    ] = None,
    window: Annotated[bool, typer.Option("--window", help="Play in a pygame window, not in the terminal.")] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write your play as a dataset; against a RUN, the agent's play.")
    ] = None,
    speed: Annotated[float, typer.Option(min=0.1, max=4, help="Times the game's own. 0.5 is half as fast.")] = 1,
    ascii_only: Annotated[bool, typer.Option("--ascii", help="Draw with ASCII characters only.")] = False,
    step: StepOption = None,
    best: Best = False,
    trust: Trust = False,
) -> None:
    """Play a built-in game with the arrow keys, or take the left paddle against a trained agent."""
    words = words or []
    run = words.pop(0) if words and "=" not in words[0] else None
    if not window and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise SmartPongError("Playing needs a terminal, or --window.")
    match = _match(run, game, split_assignments(words), record, {"step": step, "best": best, "trust": trust})
    if window:
        from smartpong.play.window import play_in_window

        play_in_window(match, speed)
    else:
        from smartpong_tui.arcade import Arcade
        from smartpong_tui.terminal import exit_with_terminal

        exit_with_terminal()
        Arcade(match, speed, ascii_only=ascii_only or not sys.stdout.encoding.lower().startswith("utf")).run()
    say(f"Your score: {match.score + 0:g}")
    if record and match.recorder and len(match.recorder.steps) > 1:
        from smartpong.store import datasets

        datasets.write(record, match.config, match.recorder.columns())
        say(f"{len(match.recorder.steps):,} steps are in {record}.")
