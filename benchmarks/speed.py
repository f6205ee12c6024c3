"""Times every learner on every game, what a user waits for, and the peers. It takes a GPU if there is one."""

import functools
import os
import sys

from benchmarks import grid, scores, seeds, split, waits
from benchmarks.common import choose
from smartpong.service.workers import ENVIRONMENT


def peers() -> None:
    from benchmarks import peers  # only this part and the next need Stable-Baselines3

    peers.peers()


def defaults() -> None:
    from benchmarks import defaults

    defaults.defaults()


TIMINGS = (
    peers,
    defaults,
    grid.grid,
    split.split,
    split.replica,
    waits.start,
    waits.cores,
    waits.commands,
    waits.overhead,
)
PARTS = {part.__name__: part for part in (*TIMINGS, scores.sprint, scores.breakout, seeds.seeds)} | {
    suite: functools.partial(scores.table, suite) for suite in scores.SUITES
}

if __name__ == "__main__":
    if not ENVIRONMENT.items() <= os.environ.items():  # so that peers and bare loops run as a worker does
        os.execve(sys.executable, sys.orig_argv, os.environ | ENVIRONMENT)
    for name in choose(__doc__, PARTS):
        PARTS[name]()
