"""What the dashboard costs, in a 120 x 40 terminal, on a home with 200 runs and 10M episodes."""

import dataclasses
import os
import statistics
import sys
import time
from unittest import mock

import numpy as np
import pyarrow as pa

from benchmarks.common import BIN, Terminal, command, print_table, scratch_home, train
from smartpong.core.home import Home
from smartpong.store import parts
from smartpong.store.archive import Archive
from smartpong.store.runs import new_id, save_run

RUNS, EPISODES = 200, 10_000_000
BRAILLE = "[\u2801-\u28ff]"
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("ready")
Empty().run()
"""
UP, DOWN = "\x1b[A", "\x1b[B"


def fill(home: Home, run_id: str) -> None:
    """Copies a real run's curves and replays, and repeats its episodes, in groups of five seeds."""
    original = Archive(home).find(run_id)
    stored = {
        table: {step: parts.read(path)[0] for step, path in parts.numbered(home.folder(table, run_id)).items()}
        for table in ("metrics", "replays", "episodes")
    }
    episodes, each = pa.concat_tables(stored["episodes"].values()), -(-EPISODES // (RUNS - 1) // len(stored["metrics"]))
    stored["episodes"] = dict.fromkeys(stored["metrics"], episodes.take(np.arange(each) % len(episodes)))
    for number in range(RUNS - 1):
        config = original.settings.model_copy(update={"seed": number % 5, "eval_episodes": 1 + number // 5})
        copy = dataclasses.replace(original, run_id=new_id(), name=f"copy-{number}", config=config.model_dump_json())
        for table, tables in stored.items():
            for step, rows in tables.items():
                rows = rows.set_column(0, "run_id", pa.repeat(copy.run_id, len(rows)))
                parts.write(home, table, copy.run_id, parts.part_name(step), rows)
        save_run(home, copy)


def start(*line: object, pattern: str) -> float:
    def once() -> float:
        with Terminal(*line) as terminal:
            return terminal.seconds_until(pattern)

    return statistics.median(once() for _ in range(5))


def main() -> None:
    with scratch_home() as home, mock.patch.dict(os.environ, XDG_STATE_HOME=str(home / "state")):
        fill(Home(), train("pong-ppo", "steps=30M")["run_id"])
        command("smartpong-daemon", "stop")
        empty = start(sys.executable, "-c", EMPTY_APP, pattern="ready")
        alone = start(BIN / "smartpong", pattern=BRAILLE)
        command("smartpong-daemon", "start", "--idle")
        attached = start(BIN / "smartpong", pattern=BRAILLE)

        with Terminal(BIN / "smartpong") as dashboard:
            dashboard.seconds_until(BRAILLE)
            keys = []
            for row in range(RUNS - 1, RUNS - 41, -1):
                time.sleep(0.25)
                keys.append(dashboard.seconds_until(f"{row}/{RUNS}", UP))
            time.sleep(1)
            playing = dashboard.load(10)
            dashboard.seconds_until("paused", " ")
            idle = dashboard.load(10)

        speeds: dict[bool, list[float]] = {False: [], True: []}
        for _ in range(4):
            speeds[False].append(train("pong-ppo", "steps=25M")["steps_per_s"])
            with Terminal(BIN / "smartpong") as dashboard:
                dashboard.seconds_until(BRAILLE)
                dashboard.seconds_until("following", "w")
                speeds[True].append(train("pong-ppo", "steps=25M")["steps_per_s"])
    slowed = 1 - statistics.median(speeds[True]) / statistics.median(speeds[False])
    print_table(
        ("", "Measured", "Target"),
        [
            (
                "First screen with curves, with a daemon",
                f"{attached:.2f} s",
                f"{2 * empty + 0.5:.2f} s: twice an empty Textual app, plus 0.5 s",
            ),
            ("The same with no daemon", f"{alone:.2f} s", "the same"),
            (
                "A key that selects another run: median, slowest of 40",
                f"{1e3 * statistics.median(keys):.0f} ms, {1e3 * max(keys):.0f} ms",
                "50 ms",
            ),
            ("With a replay playing", f"{playing[0]:.1%} of a core, {playing[1] / 1e3:.1f} KB/s", "15%, 30 KB/s"),
            ("Idle", f"{idle[0]:.1%} of a core, {idle[1] / 1e3:.1f} KB/s", "nearly nothing"),
            ("Training slowed by watching it, medians of 4 runs", f"{slowed:.1%}", "3%"),
        ],
    )


if __name__ == "__main__":
    main()
