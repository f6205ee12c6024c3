"""A user's Gymnasium game runs as it does in their own script."""

import json
import os
import random
from pathlib import Path

import pandas
import psutil
import pytest

import smartpong
from smartpong.access.launch import launch
from smartpong.core import logs
from tests.helpers import command, gone, results, until

GAME = """
import argparse, os, pathlib, random, subprocess
import gymnasium, numpy as np
import cue_helper

class Cue(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3)
    observation_space = gymnasium.spaces.Discrete(3)

    def __init__(self, noise=0):
        self.prize = float(open("prize.txt").read()) * float(os.environ["CUE_FACTOR"]) * cue_helper.FACTOR
        self.noise = noise
        self.maze = random.random()
        argparse.ArgumentParser().parse_args()

    def draw(self):
        self.cue = (random.randrange(3) + np.random.randint(3)) % 3
        return self.cue

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.draw(), {}

    def step(self, action):
        print("x" * self.noise)
        if pathlib.Path("spin").exists():
            pathlib.Path("child").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
            while True:
                pass
        self.count += 1
        reward = self.prize * (action == self.cue)
        return self.draw(), reward, self.count == 4, False, {"prize": self.prize, "maze": self.maze}

gymnasium.register("Cue-v0", Cue)
"""
SECRET = "2.000012345"
TRAIN = ("smartpong", "train", "qtable", "game=cue:Cue-v0", "envs=4")


@pytest.fixture
def their_shell(tmp_path):
    """Options for `command`: a folder, a Python path and a variable that the daemon does not have."""
    for name, text in {"work/cue.py": GAME, "work/prize.txt": "3", "library/cue_helper.py": "FACTOR = 5"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    variables = {"PYTHONPATH": "../library", "CUE_FACTOR": SECRET}
    return lambda: {"cwd": tmp_path / "work", "env": os.environ | variables}


def test_it_has_their_folder_path_and_variables_and_repeats_on_any_number_of_cores(client, shared_home, their_shell):
    options = "steps=800", "options={noise = 5000}", "--wait"
    alone, spread = (
        command(*TRAIN, f"processes={cores}", *options, **their_shell()).stdout.strip() for cores in (1, 2)
    )
    assert results(alone) == results(spread) and client.show(alone)["name"] == "Cue-v0-qtable"
    metrics = smartpong.load("metrics", spread).to_pandas()
    assert list(metrics[metrics.name == "info.prize"].value.round(2).unique()) == [30]
    assert metrics[metrics.name == "info.maze"].value.to_numpy() == pytest.approx(random.Random(1).random())
    assert 1000 < shared_home.run_log(alone).stat().st_size <= logs.MAX_BYTES

    elsewhere = {"cwd": "/", "env": os.environ | {"CUE_FACTOR": "1"}}
    done = command("smartpong", "eval", spread, "--json", "--episodes=7", **elsewhere)
    assert json.loads(done.stdout)["scores"] == [60] * 7 and not done.stderr
    out = their_shell()["cwd"] / "play.parquet"
    assert command("smartpong", "record", alone, "--steps=50", "--out", out, **elsewhere).stdout == f"{out}\n"
    assert set(pandas.read_parquet(out).reward) == {0, 15}

    assert SECRET not in json.dumps([client.show(alone), smartpong.load("runs", alone)["request"].to_pylist()])
    state = [path for path in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if path.is_file()]
    assert state and not any(SECRET in path.read_text() for path in state)


def test_a_game_that_spins_shows_as_stalled_and_cannot_block_a_halt(home, their_shell, monkeypatch):
    monkeypatch.setenv("SMARTPONG_HALT_SECONDS", "2")
    client = launch(home)[0]
    run = command(*TRAIN, "steps=1M", "processes=2", "pace=2000", **their_shell()).stdout.strip()
    pid = until(lambda: len((row := client.show(run))["checkpoints"]) > 1 and row["pid"])
    children = [child.pid for child in psutil.Process(pid).children()]
    (their_shell()["cwd"] / "spin").touch()
    assert until(lambda: (row := client.show(run))["phase"] == "stalled" and row)["steps_per_s"] is None
    client.pause(run)
    row = client.show(run)
    assert row["status"] == "paused" and row["step"] == row["checkpoints"][-1] > 0
    until(lambda: all(map(gone, [pid, *children, int((their_shell()["cwd"] / "child").read_text())])))
