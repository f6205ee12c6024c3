"""Sweeps and offline learning, in a real daemon."""

import json
import os
import signal
import tomllib

import numpy as np
import pytest
import tomli_w

import smartpong
from smartpong import SmartPongError
from smartpong.access.launch import launch
from smartpong.config import sources, sweeps
from smartpong.service.search import Search
from tests.helpers import command, gone, reach, results, tiny, until


def sweep_file(folder, table, **sweep):
    (folder / "trials.toml").write_text(tomli_w.dumps(table | {"sweep": sweep}))
    return folder / "trials.toml"


def test_a_grid_tries_every_point_and_seed_and_writes_a_winner_that_trains_the_same(
    client, shared_home, tmp_path, drive
):
    file = sweep_file(
        tmp_path, tiny(steps=4096), seeds=[1, 2], grid={"agent": {"lr": [0, "0.01..0"]}, "gamma": [0.5, 0.9]}
    )
    done = command("smartpong", "sweep", file, "--wait")
    group, _, first, *others = done.stdout.splitlines()
    runs = smartpong.load("runs", group).to_pandas()
    means = runs.groupby("name").score.mean()
    assert len(runs) == 8 and len(others) == 3 and f"{means.idxmax()}  {means.max():.2f}" in first
    assert {len(list(shared_home.folder("checkpoints", run).iterdir())) for run in runs.run_id} == {1}
    assert command("smartpong", "report", group).stdout.count(" of 2") == 4

    assert (
        first in command("smartpong", "show", group).stdout and f"{group} trials" in command("smartpong", "ls").stdout
    )
    assert "varies lr" in command("smartpong", "sweep", file, "lr=1", ok=False).stderr

    winner = done.stderr.split()[-1]
    (again,) = smartpong.train(winner)
    assert results(again)[2] == results(first.split()[-1])[2]

    async def script(user):
        await user.sees("+ trials: 8 runs", "Runs · 2/2")
        await user.press("up", "5")
        await user.sees("Leaderboard of trials", f"{means.max():.2f}")
        await user.press("l")
        await user.sees("/9")

    drive(script)
    client.rm(group)
    assert [run["run_id"] for run in client.ls()] == [again] and not list(shared_home.path.glob("sweeps/*"))


def test_a_search_keeps_to_its_budget_through_a_pause_and_a_killed_daemon(home, tmp_path):
    search = {"lr": {"low": 1e-4, "high": 0.1, "log": True, "end": 0}, "activation": ["relu", "tanh"]}
    group = command(
        "smartpong", "sweep", sweep_file(tmp_path, tiny(steps=4096), trials=8, search=search)
    ).stdout.strip()
    client = smartpong.Client()
    until(lambda: client.request("sweep_status", group=group)["ended"] >= 1)
    client.pause(group)
    assert {row["status"] for row in client.ls()} <= {"finished", "paused"}
    client.resume(group)
    until(lambda: client.request("sweep_status", group=group)["ended"] >= 3)
    os.kill(client.greeting["pid"], signal.SIGKILL)
    until(lambda: gone(client.greeting["pid"]))
    client = launch(home)[0]
    until(lambda: client.request("sweep_status", group=group)["done"])
    assert (
        sorted(row["trial"] for row in client.ls()) == list(range(8)) and len({row["name"] for row in client.ls()}) == 8
    )
    winner = tomllib.loads((home.path / "sweeps" / f"{group}.toml").read_text())
    assert 1e-4 <= winner["agent"]["lr"]["start"] <= 0.1


def test_a_trial_that_was_stopped_and_resumed_can_still_win(client, shared_home, tmp_path):
    file = sweep_file(tmp_path, tiny("qtable", steps=20_000, pace=500), grid={"lr": [0.3, 0]})
    group = client.request("sweep", file=file)["group"]
    good, bad = (row["run_id"] for row in client.ls())
    client.stop(good)
    client.resume(good, pace=0)
    client.wait(good)
    client.set(bad, pace=0)
    until(lambda: client.request("sweep_status", group=group)["done"])
    assert tomllib.loads(shared_home.sweep(group, ".toml").read_text())["agent"]["lr"] == 0.3


def test_a_search_prunes_trials_that_lag(client, tmp_path):
    game = {"id": "snake", "size": 5, "envs": 16, "patience": 1}
    file = sweep_file(
        tmp_path, tiny("qtable", game, steps=12_000, pace=16_000), trials=12, search={"gamma": {"low": 0, "high": 0.9}}
    )
    command("smartpong", "sweep", file, "--wait")
    pruned = [client.show(row["run_id"]) for row in client.ls() if row["status"] == "stopped"]
    assert min(row["step"] for row in pruned) < 12_000 and all("Pruned" in row["events"][0]["value"] for row in pruned)


def test_a_search_moves_toward_better_scores(tmp_path):
    search = Search(
        sweeps.read(str(sweep_file(tmp_path, {}, trials=40, search={"lr": {"low": 0, "high": 1}})), {}, tmp_path), 0
    )
    rates = []
    for number in range(40):
        rates.append(search.ask()[1]["lr"])
        search.tell(number, -abs(rates[-1] - 0.8), False)
    assert np.median(rates[20:]) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("sweep", "reason"),
    [
        ({"grid": {"gama": [0.5]}}, "Did you mean 'gamma'"),
        ({"grid": {"lr": [0.1, 2]}}, r"in \[0, 1\]"),
        ({"search": {"lr": {"low": 0, "high": 0.1}}}, "needs a budget"),
        ({"search": {"lr": {"low": 0, "high": 5}}, "trials": 3}, r"in \[0, 1\]"),
        ({"grid": {"seed": [1, 2]}}, "sweep.seeds"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"trails": 3}, "Did you mean 'sweep.trials'"),
    ],
)
def test_a_faulty_sweep_is_refused_before_any_trial(client, tmp_path, sweep, reason):
    with pytest.raises(SmartPongError, match=reason):
        client.request("sweep", file=sweep_file(tmp_path, tiny(), **sweep))
    assert client.ls() == []


@pytest.mark.parametrize("name", [name for name in sources.presets() if name.startswith("study-")])
def test_every_study_is_sound_on_both_devices(name, tmp_path):
    study = sweeps.read(name, {}, tmp_path)
    for has_gpu in (False, True):
        configs = [
            sources.resolve(study.plans[plan], values, tmp_path, has_gpu=has_gpu) for plan, values in study.points()
        ]
        assert len({config.model_dump_json(exclude={"name"}) for config in configs}) == study.size > 1


def test_off_policy_learners_learn_from_a_dataset_alone(client, shared_home, tmp_path):
    game, file = {"id": "snake", "size": 5, "envs": 64, "patience": 1}, tmp_path / "play.parquet"
    (player,) = smartpong.train(tiny("qtable", game, steps=60_000))
    command("smartpong", "record", player, "--out", file, "--steps", "20k", "--epsilon", 0.2)
    assert "exists already" in command("smartpong", "record", player, "--out", file, ok=False).stderr

    offline = {"dataset": str(file), "steps": 40_000, "eval_episodes": 30}
    dqn = {"id": "dqn", "batch": 256, "updates": 2, "warmup": 0, "gamma": 0.9, "conservative": 0.1}
    learners = ["qtable", dqn, {"id": "td-lambda", "off_policy": True, "lam": 0.3, "gamma": 0.9, "minibatches": 4}]
    runs = [client.train(tiny(agent, game, **offline))[0] for agent in learners]
    (disturbed,) = client.train(tiny(dqn, game, **offline, pace=20_000))
    reach(client, disturbed, 5000)
    client.pause(disturbed)
    client.resume(disturbed, pace=0)
    assert all(row["score"] > 4 for row in client.wait(*runs, disturbed))
    assert results(disturbed) == results(runs[1]) and not len(smartpong.load("episodes", runs))
    curve = client.request("history", run=runs[1], names=["eval.score"])["series"]["eval.score"][1]
    assert len(curve) == 20 and curve[-1] > curve[0]

    for table, reason in (
        (tiny("ppo", game), "only from its own play"),
        (tiny("td-lambda", game), "off_policy=true"),
        (tiny("dqn", game | {"food_reward": 1}), "recorded with game.food_reward 10"),
        (tiny("dqn", {"id": "classic"}), "recorded with game snake"),
        (tiny("dqn", game | {"observation": "grid"}), r"recorded with shape \[21\]"),
    ):
        with pytest.raises(SmartPongError, match=reason):
            client.train(table | offline)
    with pytest.raises(SmartPongError, match="has no column observation"):
        client.train(tiny("dqn", game), dataset=next(shared_home.folder("episodes", player).iterdir()))


def test_an_edit_to_a_diverged_trial_does_not_keep_its_sweep_waiting(client, tmp_path):
    unstable = tiny({"id": "a2c", "optimizer": "sgd", "max_grad_norm": 0, "input_scale": 1000}, steps=4096)
    group = client.request("sweep", file=sweep_file(tmp_path, unstable, seeds=[1, 2], grid={"lr": [1]}))["group"]
    first, second = (row["run_id"] for row in client.ls())
    client.pause(second)
    client.resume(first)
    assert "diverged" in client.wait(first)[0]["error"]
    client.set(first, lr=0.1)
    client.stop(second)
    until(lambda: client.request("sweep_status", group=group)["done"], seconds=20)


def test_the_winner_the_leaderboard_and_the_dashboard_agree_after_a_seed_is_removed(
    client, shared_home, tmp_path, drive
):
    file = sweep_file(
        tmp_path, tiny("qtable", steps=1024), seeds=[1, 2], grid={"food_reward": [1, 2], "step_reward": [0, 1]}
    )
    group = client.request("sweep", file=file)["group"]
    rows = client.wait("trials")
    assert len(rows) == 8
    for _ in range(2):
        by_trial = smartpong.load("runs", group).to_pandas().groupby("name", sort=False).score
        scores = by_trial.mean()[by_trial.size() == 2]
        winner = tomllib.loads(shared_home.sweep(group, ".toml").read_text())["name"]
        assert scores[winner] == scores.max()
        assert winner in command("smartpong", "show", "trials").stdout.splitlines()[1]

        best = f"{scores.max():.2f}"

        async def script(user, shown=best):
            await user.until(lambda: any("+ trials" in line and shown in line for line in user.text.splitlines()))

        drive(script)
        seeds = [row for row in client.ls() if row["name"] == winner]
        client.rm(min(seeds, key=lambda row: row["score"])["run_id"])


def test_every_command_takes_a_name_that_several_runs_have_except_rm_and_those_for_one_run(client):
    runs = [client.train(tiny(name="twin", seed=seed, steps=1024, pace=10))[0] for seed in (1, 2)]
    command("smartpong", "pause", "twin")
    assert [row["status"] for row in client.ls()] == ["paused"] * 2
    command("smartpong", "resume", "twin", "pace=0")
    assert command("smartpong", "wait", "twin").stderr.count("is finished") == 2
    printed = json.loads(command("smartpong", "eval", "twin", "--episodes=2", "--json").stdout)
    assert [result["run_id"] for result in printed] == runs
    for name in ("rm", "show", "fork"):
        assert "fits 2 runs" in command("smartpong", name, "twin", ok=False).stderr
