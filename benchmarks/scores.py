"""Trains presets, and judges each run with `smartpong eval`: Pong on the real emulator, other games on themselves."""

import argparse
import statistics
from collections.abc import Iterator
from typing import Any

import torch

import smartpong as library
from benchmarks.common import command, print_table, scratch_home, smartpong
from smartpong.config.run import build
from smartpong.core.numbers import compact
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler

SUITES = {  # preset: (target, seeds)
    "pong": {
        "pong-ppo": (20, 5),
        "pong-dqn": (20, 3),
        "pong-pqn": (20, 3),
        "pong-a2c": (19, 3),
        "pong-sarsa": (17, 3),
        "pong-reinforce": (17, 3),
        "pong-qtable": (16, 3),
        "pong-random": (None, 3),
    },
    "games": {
        "classic-qtable": (15, 1),
        "classic-dqn": (15, 1),
        "classic-random": (None, 1),
        "snake-ppo": (30, 1),
        "snake-dqn": (16, 1),
        "snake-a2c": (None, 1),
        "car-dqn": (0.95, 1),
        "cartpole-ppo": (475, 1),
    },
    "pixels": {"pong-ppo-pixels": (0, 1), "pong-dqn-pixels": (None, 1)},
    "atari": {"atari-ppo": (None, 1)},
}
DRIVES = 1000


def sand_crossed(run: dict[str, Any], straight: bool) -> float:
    """Steps in sand per drive, on new maps. The straight drive always turns toward the goal."""
    rewards = {
        f"{terrain}_reward": float(terrain == "sand") for terrain in ("road", "sand", "river", "obstacle", "goal")
    }
    config = build(run["config"]).game.model_copy(update=rewards | {"envs": DRIVES, "maps": DRIVES})
    game, policy = make_game(config, 12345, torch.device("cpu"), Compiler(False)), library.load_policy(run["run_id"])
    sand, done, observation = torch.zeros(DRIVES), torch.zeros(DRIVES, dtype=torch.bool), game.observe()
    chance = torch.Generator().manual_seed(0)
    while not done.all():
        ahead, right = observation[:, 3:].T
        direct = torch.where((right.abs() < 0.2) & (ahead > 0), 0, torch.where(right > 0, 2, 1))
        action = direct if straight else torch.as_tensor(policy(observation))
        step = game.step(action, torch.rand(game.draws, DRIVES, generator=chance))
        sand, done, observation = torch.where(done, sand, step.ledger.reward), done | (step.ended > 0), step.observation
    return float(sand.mean())


def rows(suite: dict[str, tuple[float | None, int]], episodes: int) -> Iterator[tuple[object, ...]]:
    ids = {
        preset: [command("smartpong", "train", preset, f"seed={seed + 1}").strip() for seed in range(seeds)]
        for preset, (_, seeds) in suite.items()
    }
    command("smartpong", "wait", *(run for runs in ids.values() for run in runs))
    for preset, (target, _) in suite.items():
        runs = [smartpong("show", run) for run in ids[preset]]
        games = DRIVES if runs[0]["game"] == "car" else episodes
        judged = [smartpong("eval", run, "--episodes", games, "--seed", 1) for run in ids[preset]]
        scores = [result["score"] for result in judged]
        seconds = f"{statistics.median(run['seconds'] for run in runs):.0f} s"
        figures = (
            f"**{statistics.median(scores):.2f}**",
            "" if target is None else target,
            ", ".join(f"{one:.2f}" for one in scores),
        )
        yield f"`{preset}`", judged[0]["game_label"], *figures, compact(runs[0]["steps"]), seconds
        if runs[0]["game"] == "car":
            ours, straight = sand_crossed(runs[0], False), sand_crossed(runs[0], True)
            yield (
                "its sand, as a share of a straight drive's",
                "car",
                f"**{ours / straight:.2f}**",
                "under 0.5",
                f"{ours:.1f} of {straight:.1f} steps",
                "",
                "",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", nargs="+", metavar="PRESET")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    suite = {preset: plan for preset, plan in SUITES[options.suite].items() if preset in (options.only or [preset])}
    with scratch_home():
        print_table(
            ("Preset", "Judged on", "Median", "Target", "By seed", "Steps", "Training"), rows(suite, options.episodes)
        )


if __name__ == "__main__":
    main()
