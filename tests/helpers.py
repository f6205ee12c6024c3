"""What the tests share. They wait on conditions, never on sleeps."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import torch

import smartpong
from smartpong.config.run import build
from smartpong.config.tables import complete
from smartpong.config.timeline import Timeline
from smartpong.core.home import Home
from smartpong.games.base import make_game
from smartpong.store import checkpoints
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.training.trainer import Trainer

BIN = Path(sys.executable).parent
FIXTURE = Path(__file__).parent / "data" / "format-1"  # a home that every release must open. Never make it anew
AGENTS = {
    "ppo": {"minibatches": 2},
    "a2c": {},
    "reinforce": {"rollout": 8, "batch_episodes": 5},
    "dqn": {"batch": 32, "updates": 1, "warmup": 100, "memory": 1000, "target_every": 5},
    "td-lambda": {"minibatches": 2},
    "qtable": {},
    "random": {},
}


def tiny(agent="ppo", game=None, **top):
    """A config that trains uncompiled in a second or so. Its snakes die young, so it has many episodes."""
    settings = {"id": agent, **AGENTS[agent]} if isinstance(agent, str) else agent
    game = game or {"id": "snake", "size": 5, "envs": 16, "patience": 1}
    return {"steps": 8192, "compile": False, "device": "cpu", "eval_episodes": 4, "game": game, "agent": settings} | top


def config_of(table):
    return build(complete(table, Path.cwd()))


def game_of(seed=0, **values):
    return make_game(config_of({"game": values, "agent": "random"}).game, seed, CPU.torch_device, Compiler(False))


def play(game, action, generator=None):
    action = torch.as_tensor(action).expand(game.envs)
    return game.step(action, torch.rand(game.uniforms_per_step, game.envs, generator=generator))


def trainer_of(config, device=CPU, step=0):
    trainer = Trainer(config_of(config) if isinstance(config, dict) else config, device, step)
    trainer.warm_up()
    return trainer


def train(trainer, iterations):
    """The report of those iterations."""
    timeline = Timeline(trainer.config)
    for _ in range(iterations):
        trainer.iterate(timeline.at(trainer.step))
    return trainer.report()


def same_arrays(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def command(*words, ok=True, **options):
    """Runs an installed command. `ok` is whether it must succeed, or None for either."""
    done = subprocess.run([BIN / words[0], *map(str, words[1:])], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def listed():
    return json.loads(command("smartpong", "ls", "--json").stdout)


def reach(client, run, step):
    """Waits until the run is training at `step` or beyond, and returns its row."""

    def arrived():
        row = client.show(run)
        assert row["status"] in ("queued", "running"), row
        return row["step"] >= step and row["phase"] == "training" and row

    return until(arrived)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def results(run, home=None):
    """All that must be equal between two runs of one config: episodes, evaluations and the last checkpoint."""
    episodes = smartpong.load("episodes", run, home=home).drop_columns(["run_id", "seconds"])
    evals = smartpong.load("evals", run, home=home).drop_columns("run_id")
    state = checkpoints.fetch(Home(home), run).state
    return episodes.to_pydict(), evals.to_pydict(), {name: array.tobytes() for name, array in state.items()}
