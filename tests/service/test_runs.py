"""The life of runs in a real daemon."""

import json

import duckdb
import numpy as np
import pandas
import polars
import pytest

import smartpong
from smartpong import SmartPongError
from smartpong.core.home import Home
from smartpong.store import checkpoints
from smartpong.store.tables import SCHEMAS
from tests.helpers import command, reach, results, same_arrays, tiny, until

SLOW = 2000  # steps a second


def weights(run, step=None):
    return {name: array for name, array in checkpoints.fetch(Home(), run, step).state.items() if "network" in name}


def test_all_three_readers_see_every_episode_during_training_and_after(client):
    (run,) = client.train(tiny(pace=SLOW, steps=20_000))
    folder, counts = Home().path / "episodes", []
    reach(client, run, 2000)
    client.set(run, pace=100)  # so that it does not finish while it is read
    for _ in range(2):
        tables = [
            pandas.read_parquet(folder),
            duckdb.sql("from read_parquet(?)", params=[f"{folder}/*/*"]).df(),
            polars.read_parquet(folder),
        ]
        for table in tables:
            assert sorted(table["episode"]) == list(range(len(table))) and set(table["run_id"]) == {run}
        counts.append(len(tables[0]))
        if len(counts) == 1:
            client.set(run, pace=0)
            (row,) = client.wait(run)
    metrics = smartpong.load("metrics").to_pandas()
    assert 0 < counts[0] < counts[1] == metrics[metrics.name == "episodes"].value.max()
    assert {"agent.lr", "entropy", "kl", "explained_variance", "grad_norm", "dead_relus", "estimate"} < set(
        metrics.name
    )
    assert all(len(pandas.read_parquet(Home().path / table)) for table in SCHEMAS)
    evals = smartpong.load("evals").to_pandas()
    assert row["score"] == evals[evals.step == row["step"]].score.mean() == smartpong.load("runs")["score"][0].as_py()
    assert 20 <= len(client.show(run)["checkpoints"]) <= 23


def test_pace_and_pauses_change_neither_results_nor_seconds(client):
    (plain,), (paced,) = client.train(tiny()), client.train(tiny(pace=SLOW))
    reach(client, paced, 1000)
    client.pause(paced)
    assert (
        client.show(paced)["status"] == "paused" and client.show(paced)["step"] == client.show(paced)["checkpoints"][-1]
    )
    client.resume(paced)
    reach(client, paced, 3000)
    client.stop(paced)
    client.resume(paced)
    client.wait(plain, paced)
    assert results(plain) == results(paced)
    assert [event["kind"] for event in client.show(paced)["events"]] == [
        "create",
        "pause",
        "resume",
        "stop",
        "resume",
        "finish",
    ]
    assert (np.diff(smartpong.load("episodes", paced)["seconds"]) >= 0).all()


def test_an_edit_holds_from_the_step_that_it_reports_and_can_be_repeated(client):
    (run,) = client.train(tiny(pace=SLOW))
    reach(client, run, 1500)
    step = client.set(run, lr=0, pace="off")
    (again,) = client.train(tiny(), paused=True)
    assert client.set(again, lr=0, at=step - 5) == step
    client.resume(again)
    client.wait(run, again)
    assert results(run) == results(again)
    rates = smartpong.load("metrics", run).to_pandas().query("name == 'agent.lr'")
    assert (rates.value == 0).tolist() == (rates.step > step).tolist()
    edits = smartpong.load("events", run).to_pandas().query("kind == 'edit'")
    assert edits[["step", "key", "value"]].values.tolist() == [[step, "agent.lr", "0.0"], [step, "pace", "0.0"]]


def test_a_finished_run_trains_further_with_its_schedules_restarted(client):
    (run,) = client.train(tiny(steps=2048))
    client.wait(run)
    with pytest.raises(SmartPongError, match=f"smartpong fork {run} lr=0.1"):
        client.set(run, lr=0.1)
    with pytest.raises(SmartPongError, match="steps=4096"):
        client.resume(run)
    assert "schedules start again" in command("smartpong", "resume", run, "steps=4096", "--wait").stderr
    rates = smartpong.load("metrics", run).to_pandas().query("name == 'agent.lr'").value.tolist()
    assert len(rates) == 16 and rates[:8] == rates[8:] and client.show(run)["step"] == 4096


def test_a_fork_branches_from_a_checkpoint_and_outlives_its_parent(client):
    (parent,) = client.train(tiny())
    client.wait(parent)
    same, frozen = client.fork(parent), client.fork(parent, lr=0, envs=8)
    longer = command("smartpong", "fork", parent, "--step", 8192, "--wait")
    assert "from step 8,192 to 16,384. Its schedules start again" in longer.stderr
    for overrides, reason in (
        ({"hidden": 8}, "must stay"),
        ({"step": 5}, "nearest is at 0"),
        ({"steps": 9}, "must be more"),
    ):
        with pytest.raises(SmartPongError, match=reason):
            client.fork(parent, **overrides)
    rows = client.wait(same, frozen)
    assert [(row["parent"], row["fork_step"], row["status"]) for row in rows] == [(parent, 4096, "finished")] * 2
    assert results(same)[2] == results(parent)[2] and same_arrays(weights(frozen), weights(parent, 4096))
    before = results(same)
    client.rm(parent)
    assert not list(Home().path.rglob(parent)) and results(same) == before


def test_a_fork_of_the_replica_goes_on_on_the_emulator(client):
    (parent,) = client.train(tiny(game={"id": "pong", "envs": 4}, steps=10**6, pace=SLOW))
    until(lambda: client.show(parent)["checkpoints"])
    client.pause(parent)
    child = client.fork(parent, **{"game.id": "ALE/Pong-v5", "envs": 2})
    assert reach(client, child, client.show(child)["fork_step"] + 100)["game_label"] == "ALE/Pong-v5 (real emulator)"


def test_the_queue_waits_for_a_seat_and_workers_are_reused(client):
    runs = client.train({"runs": [{"seed": seed} for seed in range(3)]} | tiny(pace=100))
    pid = reach(client, runs[0], 0)["pid"]
    assert [row["status"] for row in client.ls()] == ["running", "running", "queued"]
    client.pause(runs[0])
    assert reach(client, runs[2], 0)["pid"] == pid


def test_history_is_reduced_and_includes_what_is_not_committed_yet(client):
    (run,) = client.train(tiny(steps=10**9))
    reach(client, run, 30_000)
    step = client.show(run)["step"]
    x, y = client.request("history", run=run, names=["entropy"], width=10)["series"]["entropy"]
    assert len(x) == len(y) <= 22 and x[0] == 1024 and x[-1] > 0.95 * step
    zoomed = client.request("history", run=run, names=["entropy"], width=10, span=[4000, 9000])["series"]["entropy"][0]
    assert zoomed == list(range(3072, 9217, 1024))
    replay = client.request("replay", run=run)
    assert replay["step"] is None and len(replay["frames"]) == 90 and json.loads(replay["frames"][0][1])["boxes"]


def test_the_python_functions(client):
    (run,) = smartpong.train(tiny(), name="from python", seed=5)
    assert smartpong.load("runs", "from python", columns=["seed", "status"]).to_pylist() == [
        {"seed": 5, "status": "finished"}
    ]
    policy, observations = smartpong.load_policy(run[:5], best=True), np.random.default_rng(0).random((9, 21))
    assert (
        policy(observations).tolist()
        == policy.outputs(observations).argmax(1).tolist()
        == list(map(policy, observations))
    )
    with pytest.raises(SmartPongError, match=r"shape \(21,\)"):
        policy([1, 2])
