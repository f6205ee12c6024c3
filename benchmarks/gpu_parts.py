"""`python -m benchmarks.gpu_parts PART [--small]`: a part of `make gpu`. It prints a JSON line for each row."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks import scores
from benchmarks.common import CORES, PONG_PRESETS, command, scratch_home, smartpong, train
from benchmarks.split import emulator_speed, replica_speed
from benchmarks.waits import first_point_and_end
from smartpong import Client
from smartpong.core.numbers import compact

SMALL = "--small" in sys.argv
EPISODES = 1 if SMALL else 100
TARGETS = scores.SUITES["pong"][1] | scores.SUITES["pixels"][1]
LONGER_SECONDS = 25
SEED = f"seed={scores.FIRST_SEED}"

Rows = Iterator[tuple[str, str, object]]


def sized(*overrides: str) -> Sequence[str]:
    """In a rehearsal every run is a few iterations of a few envs."""
    if not SMALL:
        return overrides
    kept = [word for word in overrides if not word.startswith(("steps=", "eval_episodes="))]
    return [*kept, "envs=8", "steps=256", "eval_episodes=1"]


def on_emulator(run: scores.Run) -> float:
    return smartpong("eval", run["run_id"], "--episodes", EPISODES, "--seed", 1)["score"]


def fault_of(run: scores.Run) -> str:
    """A run that has a note has lost its graph, its compiled code or its GPU."""
    notes = [event["value"] for event in run["events"] if event["kind"] == "note"]
    if run["status"] != "finished" or notes or not run["device"].startswith("cuda"):
        return f"FAILED: {run['status']} on {run['device']}. {run['error'] or ' '.join(notes)}"
    return ""


def checked(run: scores.Run) -> scores.Run:
    if fault := fault_of(run):
        raise RuntimeError(f"{run['name']} {fault}")
    return run


def waits() -> Rows:
    with scratch_home(cold=True):
        yield "`train pong-ppo --wait`, on first use", first_point_and_end(*sized())[1], "20 s"
        yield "The same with a warm worker", first_point_and_end(*sized())[1], "3 s"


def tests() -> Rows:
    """Meanwhile the other parts' runs are compiled, side by side. A pace lets them share the GPU."""
    with scratch_home():
        for name in (*PONG_PRESETS, "snake-ppo", "atari-ppo") if not SMALL else PONG_PRESETS[:1]:
            command("smartpong", "train", name, *sized("steps=1", "pace=1e9"))
        line = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-n", str(max(2, CORES // 2)), "--tb=short"]
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode:
            print(done.stdout, done.stderr, file=sys.stderr)
        summary = done.stdout.strip().rpartition("\n")[2]
        yield "GPU tests", f"FAILED: {summary}" if done.returncode else summary, "all pass"


def _preset_row(run: scores.Run) -> tuple[str, str, object]:
    what, target = f"`{run['name']}`, on the real emulator", TARGETS.get(run["name"], "")
    if fault := fault_of(run):
        return what, fault, target
    training = f"{compact(run['step'])} steps in {run['seconds']:.3g} s"
    return what, f"{on_emulator(run):.2f} after {training}", target


def presets() -> Rows:
    """One at a time, and each is scored while the next trains."""
    with scratch_home():
        scores.start_daemon()
        names = sorted(PONG_PRESETS, key=lambda name: name.endswith("pixels"))
        ids = [command("smartpong", "train", name, *sized(SEED)).strip() for name in names]
        for run_id in ids:
            with Client() as client:
                client.wait(run_id)
                run = client.show(run_id)
            yield _preset_row(run)
            if run["name"] == "pong-ppo" and not fault_of(run):
                yield "Its steps a second", compact(run["steps_per_s"]), "300M"
            if run["name"] == "pong-ppo-pixels" and not fault_of(run):
                yield "Its training time until an evaluation gives 20", scores.seconds_to(20, [run]), "15 s"


def sprint() -> Rows:
    """As `scores.sprint`, with the five seeds scored at once."""
    what = "State: training time to 20, median of five seeds"
    goal = -21 if SMALL else 20
    with scratch_home(), ThreadPoolExecutor() as pool:
        scores.start_daemon()
        for runs in scores.sprints(goal, sized):
            score = statistics.median(pool.map(on_emulator, map(checked, runs)))
            if score >= goal:
                seconds = statistics.median(run["seconds"] for run in runs)
                yield what, f"{seconds:.3g} s, for {score:.2f}", "0.25 s"
                return
    yield what, "not reached", "0.25 s"


def longer() -> Rows:
    """Presets with as many steps as fit into a time."""
    with scratch_home():
        for name, what, target in (
            ("pong-ppo", "State: score on the real emulator", "20.9 within 30 s"),
            ("snake-ppo", "Snake: mean food", "80 within 2 minutes"),
        ):
            speed = checked(train(name, *sized()))["steps_per_s"]
            run = checked(train(name, *sized(SEED, f"steps={round(LONGER_SECONDS * speed)}")))
            score = on_emulator(run) if name == "pong-ppo" else run["score"]
            yield what, f"{score:.2f} after {run['seconds']:.3g} s", target


def replica() -> Rows:
    envs = 64 if SMALL else 262_144
    yield f"The replica alone, {envs:,} envs: steps a second", compact(replica_speed(envs)), "2.8B"


def atari() -> Rows:
    with scratch_home():
        ours = checked(train("atari-ppo", *sized("steps=200k", "eval_episodes=1")))["steps_per_s"]
    alone = emulator_speed()
    yield "`atari-ppo` beside the emulator alone", f"{ours / alone:.0%} of {compact(alone)} steps a second", "80%"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (waits, tests, presets, sprint, longer, replica, atari)}
    for row in parts[sys.argv[1]]():
        print(json.dumps(list(map(str, row))), flush=True)
