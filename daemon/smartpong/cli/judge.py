"""The command that judges a checkpoint."""

from pathlib import Path
from typing import Annotated

import typer

from smartpong.cli.common import AsJson, Best, Run, Step, new_app, print_json, say
from smartpong.cli.progress import bars
from smartpong.core.errors import DiskError
from smartpong.core.home import Home

app = new_app()


@app.command("eval")
def evaluate(
    run: Run,
    on: Annotated[
        str | None, typer.Option(metavar="GAME", help="By default the run's own game, and for pong ALE/Pong-v5.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Games to play.")] = 100,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed plays the same games.")] = 0,
    step: Step = None,
    best: Best = False,
    as_json: AsJson = False,
    frames: Annotated[bool, typer.Option("--frames", help="Add the first game's replay to the JSON.")] = False,
) -> None:
    """Play greedy games with a checkpoint, by default the latest. Needs no daemon."""
    from smartpong.config.registry import game_label
    from smartpong.config.run import judged_game
    from smartpong.store import checkpoints
    from smartpong.store.archive import Archive
    from smartpong.store.journal import save_evaluation

    if best and step is not None:
        raise typer.BadParameter("Give --step or --best, not both.")
    home = Home()
    found = Archive(home).find(run)
    game = judged_game(found.settings, on, Path.cwd())
    checkpoint = checkpoints.fetch(home, found.run_id, step, best=best)
    step, label = checkpoint.progress.step, game_label(game.id)

    with bars() as display:
        task = display.add_task(f"{found.name} on {label}", total=episodes, note=f"{episodes} games")
        from smartpong.training.judging import judge

        result = judge(found.settings, checkpoint.state, game, episodes, seed, lambda done: display.advance(task, done))
    try:
        save_evaluation(home, found.run_id, step, game.id, seed, result.episodes)
    except DiskError as error:
        say(f"The result is not stored. {error}")

    rewards, scores = result.episodes["reward"], result.episodes["score"]
    if as_json:
        facts = {"run_id": found.run_id, "step": step, "game": game.id, "game_label": label, "seed": seed}
        figures = {"mean": rewards.mean(), "std": rewards.std(), "score": scores.mean()}
        replay = {"frames": result.frames} if frames else {}
        print_json(facts | figures | {"rewards": rewards.tolist(), "scores": scores.tolist()} | replay)
    else:
        reward = "" if (scores == rewards).all() else f", mean reward {rewards.mean():.2f}"
        print(
            f"{found.run_id} at step {step} on {label}: mean {scores.mean():.2f} over {episodes} games "
            f"(std {scores.std():.2f}, from {scores.min():g} to {scores.max():g}{reward})"
        )
