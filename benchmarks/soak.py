"""Trains `pong-qtable` for ten times its length with 50 clients attached, and watches the memory."""

import contextlib
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.common import print_table, scratch_home
from smartpong import Client
from smartpong.access.launch import launch
from smartpong.core.home import Home

CLIENTS = 50


def watch(run: str, done: threading.Event) -> list[float]:
    """Asks what a dashboard asks, as often. Returns how long each round took."""
    rounds = []
    with Client() as client:
        while not done.wait(0.5):
            began = time.perf_counter()
            client.request("ls")
            client.request("history", run=run, names=["estimate", "episode.score"], width=100)
            if len(rounds) % 12 == 0:
                client.request("replay", run=run)
            rounds.append(time.perf_counter() - began)
    return rounds


def main() -> None:
    done, memory = threading.Event(), {}
    with scratch_home(), launch(Home())[0] as client, ThreadPoolExecutor(CLIENTS) as pool:
        (run,) = client.train("pong-qtable", paused=True)
        client.resume(run, steps=10 * client.show(run)["steps"])
        watchers = [pool.submit(watch, run, done) for _ in range(CLIENTS)]

        def sample(row: dict[str, object]) -> None:
            with contextlib.suppress(psutil.NoSuchProcess):
                if row["pid"]:
                    sizes = [
                        psutil.Process(pid).memory_info().rss / 1e6 for pid in (client.greeting["pid"], row["pid"])
                    ]
                    memory.setdefault(min(9, 10 * row["step"] // row["steps"]), []).append(sizes)

        try:
            (row,) = client.wait(run, watch=sample)
        finally:
            done.set()
        rounds = sorted(seconds for watcher in watchers for seconds in watcher.result())
    tenths = (1, 3, 5, 7, 9)
    print_table(
        ("Median memory in the run's tenth", *(str(tenth + 1) for tenth in tenths)),
        (
            (name, *(f"{statistics.median(sizes[place] for sizes in memory[tenth]):.0f} MB" for tenth in tenths))
            for place, name in enumerate(("Daemon", "Worker"))
        ),
    )
    print(f"The run is {row['status']} after {row['seconds']:.0f} s of training. All {CLIENTS} clients stayed.")
    print(
        f"{len(rounds):,} rounds: median {1e3 * statistics.median(rounds):.0f} ms, slowest {1e3 * rounds[-1]:.0f} ms."
    )


if __name__ == "__main__":
    main()
