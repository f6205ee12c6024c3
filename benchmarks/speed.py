"""Times every learner on every game, what a user waits for, and the peers. It takes a GPU if there is one."""

import functools
import os
import sys

from benchmarks import grid, scores, split, waits
from benchmarks.common import choose
from smartpong.service.workers import KEEP_MEMORY


def peers() -> None:
    from benchmarks import peers  # only this part needs Stable-Baselines3

    peers.peers()


TIMINGS = (peers, grid.grid, split.split, split.replica, waits.start, waits.commands, waits.overhead)
PARTS = {part.__name__: part for part in (*TIMINGS, scores.sprint)} | {
    suite: functools.partial(scores.table, suite) for suite in ("pong", "games", "pixels")
}

if __name__ == "__main__":
    if not KEEP_MEMORY.items() <= os.environ.items():  # so that peers and bare loops allocate as a worker does
        os.execve(sys.executable, sys.orig_argv, os.environ | KEEP_MEMORY)
    for name in choose(__doc__, PARTS):
        PARTS[name]()
