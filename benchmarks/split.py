"""Where an iteration's time goes. Each part is timed alone, on a GPU as a CUDA graph of its own."""

import time
from collections.abc import Callable, Iterator

import torch

from benchmarks.common import HAS_GPU, preset, print_table
from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.numbers import compact
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.graphs import Graph
from smartpong.tensors.hardware import make_repeatable
from smartpong.training.trainer import DIAGNOSE_EVERY, Trainer
from smartpong.training.window import SHORT_WINDOW, record

DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
SECONDS = 0.5
PRESETS = (
    *(f"pong-{agent}" for agent in ("ppo", "a2c", "reinforce", "dqn", "pqn", "qtable", "ppo-pixels", "dqn-pixels")),
    *("classic-dqn", "snake-ppo", "car-dqn", "atari-ppo", "cartpole-ppo"),
)


def seconds_of(work: Callable[[], object], *, graphed: bool = True) -> float:
    work = Graph(work) if HAS_GPU and graphed else work
    wait = torch.cuda.synchronize if HAS_GPU else lambda: None
    work()
    wait()
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        work()
        wait()
        calls += 1
    return (time.perf_counter() - began) / calls


def parts(config: RunConfig) -> list[float]:
    """Seconds of the game, acting, learning and logging."""
    trainer, values = Trainer(config, DEVICE), Timeline(config).at(0)
    trainer.warm_up()
    trainer.iterate(values)
    loop, kept, (rollout, steps) = trainer.loop, trainer.latest.record, trainer.loop.collect()

    def log() -> None:
        """Windows of 4 iterations, with one diagnosis among them. Files are written on another thread."""
        for iteration in range(DIAGNOSE_EVERY):
            trainer.window.add(iteration * config.batch, kept)
            trainer.step = (iteration + 1) * config.batch
            if len(trainer.window.records) == SHORT_WINDOW:
                trainer.report()

    moves, sights = list(zip(rollout.action, loop.draws, strict=True)), loop.chances
    times = [
        seconds_of(lambda: [loop.game.step(*move) for move in moves], graphed=config.on_device),
        seconds_of(lambda: [loop.actor.act(loop.observation, chance) for chance in sights]),
        seconds_of(lambda: loop.learner.update(rollout)),
        seconds_of(lambda: record(steps, rollout.ended, kept.footage, {}))
        + seconds_of(log, graphed=False) / DIAGNOSE_EVERY,
    ]
    loop.close()
    return times


def split() -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for name in PRESETS:
            times = parts(config := preset(name))
            shares = (f"{part / sum(times):.0%}" for part in times)
            yield f"`{name}`", f"{1e9 * sum(times) / config.batch:,.0f}", *shares

    print_table(("Preset", "ns a step", "Game", "Acting", "Learning", "Logging"), rows())


def replica() -> None:
    """The game alone, with random actions."""

    def speed(envs: int) -> float:
        game = make_game(preset("pong-random", envs=envs).game, 0, DEVICE, Compiler(True))
        moves = [(torch.randint(6, (envs,), device=DEVICE), torch.rand(1, envs, device=DEVICE)) for _ in range(16)]
        return envs * len(moves) / seconds_of(lambda: [game.step(*move).reward for move in moves])

    make_repeatable(1)
    print_table(("Envs of the replica", "Steps/s"), ((envs, compact(speed(envs))) for envs in (64, 4096, 65536)))
