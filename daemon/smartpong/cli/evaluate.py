"""The command that evaluates a checkpoint."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smartpong.access.background import PROGRESS_VARIABLE
from smartpong.cli.common import AsJson, Best, RunsArgument, StepOption, Trust, new_app, print_json, say
from smartpong.cli.progress import bars
from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.home import Home
from smartpong.protocol import listing

if TYPE_CHECKING:
    from smartpong.store.archive import Archive
    from smartpong.store.runs import Run
    from smartpong.training.evaluation import Evaluation

app = new_app()


def _interval_text(scores: list[float]) -> str:
    from smartpong.core import stats

    interval = stats.mean_interval(scores)
    return f"95% interval {interval[0]:.2f} to {interval[1]:.2f}" if interval else "no interval"


@dataclass(frozen=True)
class Options:
    on: str | None
    episodes: int
    seed: int
    step: int | None
    best: bool
    trust: bool
    frames: bool


@dataclass(frozen=True)
class Result:
    run_id: str
    step: int
    game: str
    game_label: str
    seed: int
    evaluation: Evaluation

    @property
    def truncated(self) -> float:
        return float(self.evaluation.episodes["truncated"].mean())

    def as_json(self, with_frames: bool) -> dict[str, Any]:
        from smartpong.core import stats

        rewards = self.evaluation.episodes["reward"]
        scores = self.evaluation.episodes["score"]
        printed = {name: value for name, value in vars(self).items() if name != "evaluation"}
        printed |= {"mean": rewards.mean(), "std": rewards.std(), "score": scores.mean()}
        printed |= {"interval": stats.mean_interval(scores.tolist()), "truncated": self.truncated}
        printed |= {"rewards": rewards.tolist(), "scores": scores.tolist()}
        if with_frames:
            printed["frames"] = self.evaluation.frames
        return printed

    def as_line(self) -> str:
        rewards = self.evaluation.episodes["reward"]
        scores = self.evaluation.episodes["score"]
        reward = "" if (scores == rewards).all() else f", mean reward {rewards.mean():.2f}"
        lengths = self.evaluation.episodes["length"]
        are_alike = len(scores) > 1 and not self.truncated and len({*zip(scores, lengths, strict=True)}) == 1
        note = ", and all were identical in score and length" if are_alike else listing.cut_note(self.truncated)
        return (
            f"{self.run_id} at step {self.step} on {self.game_label}: mean {scores.mean():.2f} over {len(scores)} "
            f"games ({_interval_text(scores.tolist())}, std {scores.std():.2f}, "
            f"from {scores.min():g} to {scores.max():g}{reward}){note}"
        )


def _evaluate_run(archive: Archive, run: Run, options: Options) -> Result:
    from smartpong.access.trained import load_trained, running_code_of
    from smartpong.config.registry import game_variant
    from smartpong.config.tables import evaluation_game
    from smartpong.core.user_code import is_reference, look_in
    from smartpong.store import evaluations
    from smartpong.store.run_code import trust_named_game

    trust_named_game(run, options.on, Path.cwd())
    game_id = options.on or run.settings.game.evaluation_id
    unused = () if game_id == run.game else (run.game,)
    config, checkpoint = load_trained(archive, run, options.step, options.best, trust=options.trust, unused=unused)
    game = evaluation_game(config, game_id, Path.cwd())
    is_callers_game = game.id != run.game and is_reference(game.id)
    if is_callers_game:
        look_in(Path.cwd())
    step = checkpoint.progress.step
    label = game_variant(game)

    with bars() as display, running_code_of(run, archive.home, Path.cwd() if is_callers_game else None):
        task = display.add_task(f"{run.name} on {label}", total=options.episodes, note=f"{options.episodes} games")
        from smartpong.inference.evaluation import evaluate_episodes

        def show_progress(played: float) -> None:
            display.update(task, completed=played)
            if progress_file := os.environ.get(PROGRESS_VARIABLE):
                with contextlib.suppress(OSError):  # its dashboard may have gone
                    os.truncate(progress_file, int(100 * played / options.episodes))

        evaluation = evaluate_episodes(
            config,
            checkpoint.state,
            game,
            options.episodes,
            options.seed,
            show_progress,
            options.frames,
        )
    try:
        evaluations.save(archive.home, run.run_id, step, game.id, options.seed, evaluation.episodes)
    except DiskError as error:
        say(f"The result is not stored. {error}")
    return Result(run.run_id, step, game.id, label, options.seed, evaluation)


def _print_means(archive: Archive, results: list[Result]) -> None:
    """For each config that has several seeds among them."""
    from smartpong.analysis.comparison import group_seeds

    by_run = {result.run_id: result for result in results}
    for entry in group_seeds(archive, [archive.runs[run_id] for run_id in by_run]):
        seeds = [by_run[run.run_id] for run in entry.runs]
        if len(seeds) > 1:
            means = [float(result.evaluation.episodes["score"].mean()) for result in seeds]
            mean = f"mean {sum(means) / len(means):.2f} over {len(seeds)} seeds"
            print(f"{entry.label} on {seeds[0].game_label}: {mean} ({_interval_text(means)})")


@app.command("eval")
def evaluate(
    words: RunsArgument,
    on: Annotated[
        str | None, typer.Option(metavar="GAME", help="By default the run's own game, and for pong ALE/Pong-v5.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Games to play.")] = 100,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed plays the same games.")] = 0,
    step: StepOption = None,
    best: Best = False,
    as_json: AsJson = False,
    frames: Annotated[bool, typer.Option("--frames", help="Add the first game's replay to the JSON.")] = False,
    trust: Trust = False,
) -> None:
    """Play greedy games with a checkpoint, by default the latest, of each run. Needs no daemon."""
    from smartpong.store.archive import Archive

    if best and step is not None:
        raise typer.BadParameter("Give --step or --best, not both.")
    archive = Archive(Home())
    runs = archive.select(words)
    if len(runs) > 1 and len({one.folder for one in runs if one.settings.references}) > 1:
        raise SmartPongError("Those runs have code from several folders. Evaluate them one at a time.")
    results = []
    failed = False
    for one in runs:
        try:
            result = _evaluate_run(archive, one, Options(on, episodes, seed, step, best, trust, frames))
        except SmartPongError as error:
            if len(runs) == 1:
                raise
            say(f"error: {error}")
            failed = True
            continue
        results.append(result)
        if not as_json:
            print(result.as_line(), flush=True)
    if as_json:
        printed = [result.as_json(frames) for result in results]
        print_json(printed if len(runs) > 1 else printed[0])
    else:
        _print_means(archive, results)
    raise typer.Exit(failed)
