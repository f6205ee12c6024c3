"""What a user waits for: commands, the first point of a run, and all that the daemon does besides training."""

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.common import BIN, CORES, Terminal, command, preset, print_table, scratch_home, smartpong, timed, train
from benchmarks.split import DEVICE
from smartpong import Client
from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.numbers import compact
from smartpong.training.trainer import Trainer

REPEATS = 5


def commands() -> None:
    def extra(*words: object) -> str:
        return f"{statistics.median(timed(lambda: command('smartpong', *words)) for _ in range(9)) - bare:.2f} s"

    bare = statistics.median(timed(lambda: subprocess.run([sys.executable, "-c", ""])) for _ in range(9))
    with scratch_home():
        run = command("smartpong", "train", "pong-ppo", "--paused").strip()
        lines = {"--help": ["--help"], "ls": ["ls"], "set": ["set", run, "lr=1e-3"]}
        attached = {name: extra(*words) for name, words in lines.items()}
        command("smartpong-daemon", "stop")
        rows = [(f"`smartpong {name}`", attached[name], extra(*words)) for name, words in lines.items()]
    print_table((f"Beyond Python's own {bare:.2f} s", "With a daemon", "With none"), rows)


def first_point_and_end(*overrides: str) -> tuple[str, str]:
    began = time.perf_counter()
    line = [BIN / "smartpong", "train", "pong-ppo", *overrides, "--wait"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as waiting:
        run = waiting.stdout.readline().strip()
        with Client() as client:
            while not client.request("history", run=run)["names"] and waiting.poll() is None:
                time.sleep(0.02)
        first = time.perf_counter() - began
    if waiting.returncode:
        raise RuntimeError(f"pong-ppo failed: {smartpong('show', run)['error']}")
    return f"{first:.1f} s", f"{time.perf_counter() - began:.1f} s"


def start() -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        yield "First use: nothing compiled, no daemon", *first_point_and_end()
        command("smartpong-daemon", "stop")
        yield "Compiled code on disk, no daemon", *first_point_and_end()
        yield "A warm worker", *first_point_and_end()
        for other in ("envs=8192", "steps=10M", "seed=2"):
            yield f"A warm worker, and `{other}`", *first_point_and_end(other)

    with scratch_home(cold=True):
        print_table(("`smartpong train pong-ppo --wait`", "First point", "The whole command"), rows())


def cores() -> None:
    """What a second thread gives a lone run, and what it costs beside other people's programs."""

    def speeds(threads: int) -> float:
        return train("pong-ppo", f"threads={threads}", "steps=10M", "eval_episodes=1")["steps_per_s"]

    def row(busy: int) -> tuple[str, ...]:
        with contextlib.ExitStack() as others:
            for _ in range(busy):
                other = others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                others.callback(other.kill)
            one, two = map(statistics.median, zip(*[(speeds(1), speeds(2)) for _ in range(3)], strict=True))
        return str(busy), compact(one), compact(two), f"{two / one:.2f}"

    with scratch_home():
        speeds(1)
        print_table(("Other busy processes", "`threads=1`", "`threads=2`", "Ratio"), map(row, (0, CORES - 1)))


def _bare_seconds(config: RunConfig) -> float:
    """Playing and learning, with nothing kept."""
    trainer, timeline = Trainer(config, DEVICE), Timeline(config)
    trainer.warm_up()
    trainer.compiler.wait()

    def work() -> None:
        while trainer.step < config.steps:
            trainer.iterate(timeline.at(trainer.step))
            trainer.metrics.records.clear()
        DEVICE.synchronize()

    return timed(work)


def overhead() -> None:
    """Against the same steps in a bare loop, in turns. The wall clock runs from the first point to the end."""
    bare, trained, wall = [], [], []
    with scratch_home():
        steps = int(11 * train("pong-ppo")["steps_per_s"])
        with Terminal(BIN / "smartpong") as dashboard, Client() as client:
            dashboard.seconds_until("pong-ppo")
            dashboard.seconds_until("following", "w")
            for _ in range(REPEATS):
                bare.append(_bare_seconds(preset("pong-ppo", steps=steps)))
                seen: list[float] = []
                (row,) = client.wait(
                    *client.train("pong-ppo", steps=steps),
                    watch=lambda row, seen=seen: row["phase"] == "training" and seen.append(time.perf_counter()),
                )
                trained.append(row["seconds"])
                wall.append(time.perf_counter() - seen[0])
    times = {
        "A bare loop": bare,
        "Training time in the daemon, with logs, checkpoints and a dashboard": trained,
        "By the wall clock, which adds evaluations and replays": wall,
    }

    def row(name: str) -> tuple[str, ...]:
        extra = sorted(one / before - 1 for one, before in zip(times[name], bare, strict=True))
        spread = f"{statistics.median(extra):+.1%} ({extra[0]:+.1%} to {extra[-1]:+.1%})"
        return name, f"{statistics.median(times[name]):.1f} s", spread * (times[name] is not bare)

    print_table((f"`pong-ppo`, median of {REPEATS}", "Time", "Beside the bare loop before it"), map(row, times))
