"""Every learner on every game, with few envs and with many, in the daemon."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import CORES, HAS_GPU, command, print_table, scratch_home
from smartpong import Client, SmartPongError
from smartpong.config.registry import AGENTS
from smartpong.config.run import RunConfig, build
from smartpong.config.tables import complete
from smartpong.core.numbers import compact

SECONDS = 2
SMALL, LARGE = (256, 32768) if HAS_GPU else (64, 4096)
CNN = {"network": "cnn", "input_scale": 4, "hidden": [128]}
GAMES = {  # the game, what a learner with a network needs for it, and the env counts
    "Pong, state": ({"id": "pong"}, {}, (SMALL, LARGE)),
    "Pong, pixels": ({"id": "pong", "observation": "pixels"}, CNN, (SMALL // 4, LARGE // 32)),
    "Classic": ({"id": "classic"}, {}, (SMALL, LARGE)),
    "Snake, features": ({"id": "snake"}, {}, (SMALL, LARGE)),
    "Snake, board": ({"id": "snake", "observation": "grid"}, CNN | {"conv": [[16, 4, 2]]}, (SMALL // 4, LARGE // 8)),
    "Car": ({"id": "car"}, {}, (SMALL, LARGE)),
    "Emulator, RAM": ({"id": "ALE/Pong-v5"}, {}, (4, 32)),
    "Emulator, screen": ({"id": "ALE/Pong-v5", "observation": "pixels"}, CNN, (4, 32)),
    "CartPole": ({"id": "CartPole-v1"}, {}, (4, 64)),
}


class Reading(NamedTuple):
    speed: float
    first_point: float  # seconds from when a worker took the run
    memory: int  # the worker's peak


def config_of(game: str, agent: str, envs: int) -> RunConfig | None:
    """With the learner's defaults. None if it cannot play the game."""
    values, network, _ = GAMES[game]
    fields = AGENTS[agent].model_fields
    settings = network if "network" in fields else {}
    if "batch" in fields:  # so that each step is learned from as often, whatever the envs
        settings = settings | {"batch": envs, "memory": 64 * envs}
    try:
        table = {"steps": 10**12, "game": values | {"envs": envs}, "agent": {"id": agent} | settings}
        return build(complete(table, Path.cwd()))
    except SmartPongError:
        return None


def _peak(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(config: RunConfig | None) -> Reading | None:
    if config is None:
        return None
    with Client() as client:
        (run,) = client.train(config.table())

        def until(key: str, least: float) -> dict[str, Any]:
            while ((row := next(row for row in client.ls() if row["run_id"] == run))[key] or 0) < least:
                if row["error"]:
                    raise RuntimeError(f"{config.name}: {row['error']}")
                time.sleep(0.05)
            return row

        pid, began = until("pid", 1)["pid"], time.perf_counter()
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # a reused worker's peak starts again
        until("seconds", 1e-9)
        first_point = time.perf_counter() - began
        until("seconds", SECONDS)
        memory = _peak(pid)
        client.stop(run)
        reading = Reading(client.show(run)["steps_per_s"], first_point, memory)
        client.rm(run)
        return reading


def _rows(pool: ThreadPoolExecutor) -> Iterator[tuple[object, ...]]:
    cells = {
        (game, envs): pool.map(measure, [config_of(game, agent, envs) for agent in AGENTS])
        for game, (_, _, sizes) in GAMES.items()
        for envs in sizes
    }
    for (game, envs), results in cells.items():
        readings = list(results)
        waits = [reading.first_point for reading in readings if reading]
        speeds = (compact(reading.speed) if reading else "-" for reading in readings)
        memory = max(reading.memory for reading in readings if reading)
        yield game, envs, *speeds, f"{max(waits):.0f} s", f"{memory / 1e9:.1f} GB"


def grid() -> None:
    """Steps a second. The compile cache starts empty, and a CPU trains a run on each core."""
    with scratch_home(cold=True), ThreadPoolExecutor(1 if HAS_GPU else CORES) as pool:
        command("smartpong-daemon", "start", "--idle")
        print_table(("Game", "Envs", *AGENTS, "Slowest first point", "Peak memory"), _rows(pool))
