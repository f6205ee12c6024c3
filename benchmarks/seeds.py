"""Whether any of 20 seeds of a Pong preset from state fails to start learning."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import CORES, preset, print_table
from benchmarks.scores import FIRST_SEED, SUITES
from benchmarks.split import DEVICE
from smartpong.config.timeline import Timeline
from smartpong.training.trainer import Trainer

SEEDS = range(FIRST_SEED, FIRST_SEED + 20)
LEARNING = -15  # an estimate that random play never gives


def fraction_until_learning(name: str, seed: int) -> float | None:
    """Of the preset's steps. None if it never starts."""
    config = preset(name, seed=seed)
    trainer = Trainer(config, DEVICE)
    trainer.warm_up()
    timeline = Timeline(config)
    try:
        while trainer.step < config.steps:
            trainer.iterate(timeline.at(trainer.step))
            if trainer.metrics.full and trainer.report().metrics.get("estimate", -21) > LEARNING:
                return trainer.step / config.steps
        return None
    finally:
        trainer.loop.close()


def seeds() -> None:
    def row(name: str) -> tuple[str, ...]:
        fractions = pool.map(fraction_until_learning, [name] * len(SEEDS), SEEDS)
        started = [fraction for fraction in fractions if fraction is not None]
        ends = [f"{summary(started):.0%}" if started else "-" for summary in (statistics.median, max)]
        return f"`{name}`", f"{len(started)} of {len(SEEDS)}", *ends

    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        header = "Preset", f"Seeds that pass {LEARNING}", "Steps until then: median", "Most"
        print_table(header, map(row, SUITES["pong"][1]))
