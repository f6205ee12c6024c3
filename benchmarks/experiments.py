"""What sweeps, reports and a large home cost, and how well offline learning does."""

import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.common import BIN, Terminal, choose, command, print_table, scratch_home, smartpong, timed, train
from benchmarks.dashboard import fill, start
from smartpong.core.home import Home
from smartpong.store.archive import Archive
from smartpong.store.runs import new_id, save_run

SWEEP = """extends = "pong-ppo"
[sweep]
trials = 32
search.lr = { low = 1e-4, high = 3e-2, log = true, end = 0 }
"""
MANY = 10_000
Rows = Iterator[tuple[str, str, str]]


def sweep(home: Path) -> Rows:
    (home / "lr.toml").write_text(SWEEP)
    command("smartpong-daemon", "start", "--idle", "--max-runs", 2)
    wall = timed(lambda: command("smartpong", "sweep", home / "lr.toml", "--wait"))
    runs = smartpong("ls")
    outside, pruned = (
        1 - sum(run["seconds"] for run in runs) / (2 * wall),
        sum(run["status"] == "stopped" for run in runs),
    )
    yield (
        f"A search of 32 trials, two at a time, {pruned} pruned, in {wall:.0f} s: time outside training",
        f"{outside:.1%}",
        "15%",
    )


def large(home: Path) -> Rows:
    run = train("pong-ppo", "steps=20M")["run_id"]
    command("smartpong-daemon", "stop")
    fill(Home(), run)
    bare = min(timed(lambda: pq.read_table(home / "episodes")) for _ in range(3))
    report = min(timed(lambda: command("smartpong", "report")) for _ in range(3))
    yield (
        "`report` on 200 runs with 10M episodes",
        f"{report:.2f} s",
        f"{2 * bare + 1:.2f} s: twice pyarrow's read, plus 1 s",
    )

    archive = Archive(Home())
    for number in range(MANY - len(archive.runs)):
        save_run(Home(), dataclasses.replace(archive.find(run), run_id=new_id(), name=f"filler-{number}"))
    command("smartpong-daemon", "start")
    command("smartpong-daemon", "stop")
    yield "With 10,000 runs: `ls` with no daemon", f"{timed(lambda: command('smartpong', 'ls')):.2f} s", "quick"
    yield "`smartpong-daemon start`", f"{timed(lambda: command('smartpong-daemon', 'start')):.2f} s", "quick"
    yield "`ls`", f"{min(timed(lambda: command('smartpong', 'ls')) for _ in range(3)):.2f} s", "quick"
    yield "The dashboard's list of runs", f"{start(BIN / 'smartpong', pattern=f'/{MANY}'):.2f} s", "quick"
    with Terminal(BIN / "smartpong") as dashboard:
        dashboard.seconds_until(f"/{MANY}")
        time.sleep(2)
        yield "A key in it", f"{1e3 * dashboard.seconds_until(f'{MANY - 1}/{MANY}', 'k'):.0f} ms", "quick"


def offline(home: Path) -> Rows:
    player = train("pong-ppo", "steps=30M")["run_id"]
    command("smartpong", "record", player, "--out", home / "play.parquet", "--steps", "4M", "--epsilon", 0.1)
    learner = train("pong-dqn", f"dataset={home / 'play.parquet'}", "threads=1", "conservative=0.01")["run_id"]
    yield (
        "Offline DQN from 4M steps of PPO with 10% random actions, on the real emulator",
        f"{smartpong('eval', learner)['mean']:.2f}",
        "15",
    )


def main() -> None:
    parts = {part.__name__: part for part in (sweep, large, offline)}
    chosen = choose(__doc__, parts)

    def rows() -> Rows:
        for name in chosen:
            with scratch_home() as home:
                yield from parts[name](home)

    print_table(("", "Measured", "Target"), rows())


if __name__ == "__main__":
    main()
