"""Trains presets, and scores each run with `smartpong eval`: Pong on the real emulator, other games on themselves."""

import argparse
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import torch

import smartpong as library
from benchmarks.common import HAS_GPU, command, preset, print_table, scratch_home, smartpong
from smartpong.analysis.comparison import time_to_target
from smartpong.config.run import build
from smartpong.core.home import Home
from smartpong.core.numbers import compact
from smartpong.games.base import make_game
from smartpong.store.archive import Archive
from smartpong.tensors.compiler import Compiler

FIRST_SEED = 101  # presets are tuned on lower ones
SUITES = {  # how many seeds, and for each preset its target
    "pong": (
        5,
        {"pong-ppo": 20, "pong-dqn": 20, "pong-pqn": 20, "pong-a2c": 19}
        | {"pong-sarsa": 17, "pong-reinforce": 17, "pong-qtable": 16},
    ),
    "games": (
        1,
        {"pong-random": None, "classic-qtable": 15, "classic-dqn": 15, "classic-random": None}
        | {"snake-ppo": 70, "snake-ppo-pixels": 30, "snake-dqn": 16, "snake-a2c": None}
        | {"snake-dqn-pixels": None, "snake-a2c-pixels": None, "car-dqn": 0.95, "cartpole-ppo": 475},
    ),
    "pixels": (3, {"pong-ppo-pixels": 20, "pong-dqn-pixels": 19, "pong-reinforce-pixels": 17}),
    "atari": (3, {"atari-dqn-ram": 19.5, "atari-dqn": 18, "atari-ppo": None, "atari-qtable": None}),
}
DRIVES = 1000
SPRINTS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7, 1)  # of pong-ppo's steps

Run = dict[str, Any]


def sand_crossed(run: dict[str, Any], straight: bool) -> float:
    """Steps in sand per drive, on new maps. The straight drive always turns toward the goal."""
    rewards = {
        f"{terrain}_reward": float(terrain == "sand") for terrain in ("road", "sand", "river", "obstacle", "goal")
    }
    config = build(run["config"]).game.model_copy(update=rewards | {"envs": DRIVES, "maps": DRIVES})
    game, policy = make_game(config, 12345, torch.device("cpu"), Compiler(False)), library.load_policy(run["run_id"])
    sand, done, observation = torch.zeros(DRIVES), torch.zeros(DRIVES, dtype=torch.bool), game.observe()
    uniform = torch.Generator().manual_seed(0)
    while not done.all():
        ahead, right = observation[:, 3:].T
        direct = torch.where((right.abs() < 0.2) & (ahead > 0), 0, torch.where(right > 0, 2, 1))
        action = direct if straight else torch.as_tensor(policy(observation))
        step = game.step(action, torch.rand(game.uniforms_per_step, DRIVES, generator=uniform))
        sand, done, observation = torch.where(done, sand, step.info.reward), done | (step.done > 0), step.observation
    return float(sand.mean())


def queue(name: str, seeds: Iterable[int], *overrides: str) -> list[str]:
    return [command("smartpong", "train", name, f"seed={seed}", *overrides).strip() for seed in seeds]


def finished(ids: list[str]) -> list[Run]:
    command("smartpong", "wait", *ids)
    return [smartpong("show", run) for run in ids]


def _evaluated(runs: list[Run], episodes: int) -> tuple[float, tuple[str, ...]]:
    """The median score, and the cells that describe it."""
    results = [smartpong("eval", run["run_id"], "--episodes", episodes, "--seed", 1) for run in runs]
    scores, seconds = [result["score"] for result in results], statistics.median(run["seconds"] for run in runs)
    figures = f"**{statistics.median(scores):.2f}**", ", ".join(f"{score:.2f}" for score in scores)
    return statistics.median(scores), (
        results[0]["game_label"],
        *figures,
        compact(runs[0]["steps"]),
        f"{seconds:.3g} s",
    )


def seconds_to(target: float, runs: list[Run]) -> str:
    """When the run's own evaluations first met the target."""
    archive = Archive(Home())
    seconds = time_to_target(archive, archive.select(run["run_id"] for run in runs), target).seconds
    return "-" if seconds is None else f"{seconds:.3g} s"


HEADER = ("Evaluated on", "Median", "By seed", "Steps", "Training")


def start_daemon() -> None:
    """Runs that fraction a GPU would slow each other."""
    command("smartpong-daemon", "start", "--idle", *["--max-runs=1"] * HAS_GPU)


def table(suite: str, only: Collection[str] = (), episodes: int = 100, seed: int = FIRST_SEED, seeds: int = 0) -> None:
    count, targets = SUITES[suite]
    count = seeds or count

    def rows() -> Iterator[tuple[object, ...]]:
        queued = {name: queue(name, range(seed, seed + count)) for name in targets if not only or name in only}
        for name, runs in {name: finished(ids) for name, ids in queued.items()}.items():
            target, is_car = targets[name], runs[0]["game"] == "car"
            goal = ("", "") if target is None else (target, seconds_to(target, runs))
            yield f"`{name}`", *_evaluated(runs, DRIVES if is_car else episodes)[1], *goal
            if is_car:
                sand = f"{sand_crossed(runs[0], False):.1f}, and {sand_crossed(runs[0], True):.1f} heading straight"
                yield "Its steps in sand", "car", "", sand, "", "", "", ""

    with scratch_home():
        start_daemon()
        print_table(("Preset", *HEADER, "Target", "Time to it"), rows())


def sprints(goal: float = 20, sized: Callable[[str], Sequence[str]] = lambda steps: [steps]) -> Iterator[list[Run]]:
    """Five seeds of `pong-ppo`, for more and more steps, where their median on the replica reaches the goal."""
    seeds, steps = range(FIRST_SEED, FIRST_SEED + 5), preset("pong-ppo").steps
    for fraction in SPRINTS:
        runs = finished(
            queue("pong-ppo", seeds, f"threads={1 if HAS_GPU else 2}", *sized(f"steps={round(fraction * steps)}"))
        )
        if statistics.median(run["score"] for run in runs) >= goal:
            yield runs


def sprint() -> None:
    """The least training with which the median of five seeds scores 20 on the real emulator."""

    def rows() -> Iterator[tuple[str, ...]]:
        for runs in sprints():
            median, cells = _evaluated(runs, 100)
            yield cells
            if median >= 20:
                return

    with scratch_home():
        start_daemon()
        print_table(HEADER, rows())


def breakout() -> None:
    """Pong's presets on another game: the mean score of the training episodes in each fifth of a run."""

    def row(name: str) -> tuple[str, ...]:
        (run,) = finished(queue(name, [FIRST_SEED], "game.id=ALE/Breakout-v5", "steps=300k"))
        episodes = library.load("episodes", run["run_id"]).to_pylist()
        fifths = [[one["score"] for one in episodes if one["step"] * 5 // run["step"] == fifth] for fifth in range(5)]
        means = ", ".join(f"{statistics.mean(scores):.1f}" for scores in fifths)
        return f"`{name}`", means, f"{run['score']:.1f}", f"{run['seconds']:.3g} s"

    with scratch_home():
        header = "Preset", "Training episodes, by fifth", "Last evaluation", "Training"
        print_table(header, map(row, ("atari-dqn", "atari-ppo")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", nargs="+", metavar="PRESET", default=())
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="the first one")
    parser.add_argument("--seeds", type=int, default=0, help="how many, if not the suite's own number")
    table(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
