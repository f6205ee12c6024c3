"""Kills workers and daemons at random moments, and compares every run with an undisturbed twin."""

import argparse
import contextlib
import os
import random
import signal
import sys
import time
from collections import Counter
from typing import Any

import psutil
import pyarrow.parquet as pq

import smartpong
from benchmarks.common import print_table, scratch_home
from smartpong.access.launch import launch
from smartpong.config.registry import AGENTS
from smartpong.core.home import Home
from smartpong.store import checkpoints
from smartpong.store.tables import SCHEMAS

ITERATIONS = 120
KILLS_PER_RUN = 8
OPTIONS: dict[str, dict[str, Any]] = {
    "dqn": {"batch": 64, "updates": 1, "warmup": 0, "memory": 5000},
    "ppo": {"minibatches": 2},
}


def config(agent: str, seed: int) -> dict[str, Any]:
    """Uncompiled and small, with a commit every six iterations, so that many kills land in one."""
    settings = {"id": agent, "rollout": 4, **OPTIONS.get(agent, {})}
    top = {"seed": seed, "steps": ITERATIONS * 128, "compile": False, "eval_episodes": 4}
    return top | {"game": {"id": "snake", "size": 6, "envs": 32}, "agent": settings}


def outcome(run: str) -> tuple[object, ...]:
    tables = (smartpong.load("episodes", run).drop_columns("seconds"), smartpong.load("evals", run))
    state = checkpoints.fetch(Home(), run).state
    return *(table.drop_columns("run_id").to_pydict() for table in tables), {
        name: state[name].tobytes() for name in state
    }


def alive(pid: int) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    wanted, uniform, kills, orphans, mid_commit = parser.parse_args().kills, random.Random(0), Counter[str](), 0, 0
    plans: dict[str, tuple[dict[str, Any], list[tuple[int, float]]]] = {}  # by run: its config and acknowledged edits
    hits = Counter[str]()
    with scratch_home() as folder:
        client = launch(Home())[0]
        while kills.total() < wanted:
            # A run that has had its share waits for the end, so that every learner gets its turn.
            if spent := [run for run in hits if hits[run] >= KILLS_PER_RUN]:
                client.pause(*spent)
            rows = client.ls()
            if sum(row["status"] in ("queued", "running") for row in rows) < 2:
                table = config(list(AGENTS)[len(plans) % len(AGENTS)], len(plans))
                plans[client.train(table)[0]] = table, []
            if not (training := [row for row in rows if row["phase"] in ("training", "evaluating")]):
                time.sleep(0.02)
                continue
            time.sleep(uniform.uniform(0, 0.4))
            row, victim = uniform.choice(training), uniform.choice(("worker", "worker", "daemon", "both"))
            if row["agent"] != "random" and uniform.random() < 0.3:
                with contextlib.suppress(smartpong.SmartPongError):  # it may have finished
                    gamma = uniform.uniform(0.5, 0.99)
                    plans[row["run_id"]][1].append((client.set(row["run_id"], gamma=gamma), gamma))
            # Every other kill waits for a file to be half written.
            deadline = time.monotonic() + 0.3 * (kills.total() % 2)
            while not (writing := any(folder.glob(f"staging/{row['run_id']}/*"))) and time.monotonic() < deadline:
                pass
            daemon = client.greeting["pid"]
            family = [daemon, *(child.pid for child in psutil.Process(daemon).children())]
            for pid in {"worker": [row["pid"]], "daemon": [daemon], "both": [daemon, row["pid"]]}[victim]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            kills[victim] += 1
            hits.update(one["run_id"] for one in ([row] if victim == "worker" else training))
            mid_commit += writing
            deadline, doomed = time.monotonic() + 5, [row["pid"]] if victim == "worker" else family
            while any(map(alive, doomed)) and time.monotonic() < deadline:
                time.sleep(0.01)
            orphans += sum(map(alive, doomed))
            if victim != "worker":
                client = launch(Home())[0]
            time.sleep(0.05)
            print(f"\r{kills.total()} kills, {len(plans)} runs", end="", file=sys.stderr)

        # A run that was killed four times between two checkpoints fails by design, and must resume as well.
        client.pause(*plans)
        given_up = [row["run_id"] for row in client.ls() if row["status"] == "failed"]
        twins = {}
        for run, (table, edits) in plans.items():
            (twins[run],) = client.train(table, paused=True)
            for step, gamma in edits:
                client.set(twins[run], gamma=gamma, at=step)
        client.resume(*(row["run_id"] for row in client.ls() if row["status"] != "finished"))
        unfinished = sum(row["status"] != "finished" for row in client.wait(*plans, *twins.values()))
        files = [pq.read_table(path).num_rows for table in SCHEMAS for path in folder.glob(f"{table}/*/*")]
        different = sum(outcome(run) != outcome(twin) for run, twin in twins.items())
    print(file=sys.stderr)
    print_table(
        ("", "Count"),
        [
            (
                "Kills of a worker, the daemon, both",
                ", ".join(str(kills[victim]) for victim in ("worker", "daemon", "both")),
            ),
            ("Kills while the run had a file in staging", mid_commit),
            (
                "Runs, over all learners; acknowledged edits",
                f"{len(plans)}; {sum(len(edits) for _, edits in plans.values())}",
            ),
            ("Files, all of which read", len(files)),
            ("Runs that failed after four kills in a row, and were resumed", len(given_up)),
            ("Orphaned processes", orphans),
            ("Runs unfinished, or unlike their twin in episodes, evaluations or weights", unfinished + different),
        ],
    )
    sys.exit(bool(orphans or unfinished or different))


if __name__ == "__main__":
    main()
