"""Compares each checkpoint's score by points with its mean over 200 whole games."""

import statistics
from collections.abc import Iterator

import smartpong as library
from benchmarks.common import choose, print_table, scratch_home, train
from smartpong.config.run import build
from smartpong.core.home import Home
from smartpong.store import checkpoints
from smartpong.tensors.compiler import Compiler
from smartpong.training.evaluation import evaluate

PRESETS = ("pong-ppo", "pong-sarsa", "classic-dqn")
GAMES = 200


def rows(names: list[str]) -> Iterator[tuple[str, ...]]:
    for name in names:
        run = train(name, "seed=101")
        config = build(run["config"])
        game = config.game.model_copy(update={"envs": GAMES})
        errors = []
        for row in library.load("evals", run["run_id"]).to_pylist():
            if row["eval_id"].startswith("points-"):
                state = checkpoints.load(Home(), run["run_id"], row["step"]).state
                whole = evaluate(config, state, game, 1, Compiler(True), with_frames=False)
                assert whole
                errors.append(row["score"] - whole.episodes["score"].mean())
        sizes = [abs(error) for error in errors]
        yield f"`{name}`", f"{statistics.fmean(errors):+.2f}", f"{statistics.median(sizes):.2f}", f"{max(sizes):.2f}"


def main() -> None:
    with scratch_home():
        print_table(("Preset", "Mean error", "Median size", "Largest"), rows(choose(__doc__, PRESETS)))


if __name__ == "__main__":
    main()
