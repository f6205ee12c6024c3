"""Runs on a GPU, through the real daemon and its commands."""

import pytest
import torch

from smartpong import Client
from tests.helpers import command, listed, reach, results, tiny

pytestmark = pytest.mark.gpu

TABLE = tiny("dqn", device="auto", steps=4096)


def notes(client, run):
    return [event["value"] for event in client.show(run)["events"] if event["kind"] == "note"]


def started():
    command("smartpong-daemon", "start", "--idle")
    return Client()


def edited_run(client, **overrides):
    (run,) = client.train(TABLE, paused=True, **overrides)
    client.set(run, lr=0.01, at=1024)
    client.resume(run)
    return run


def test_a_graph_gives_the_results_of_eager_code_and_a_gpu_that_fails_at_graphs_costs_none(home, use_fake_gpu):
    fake = not torch.cuda.is_available()
    if fake:
        use_fake_gpu()
    with started() as client:
        graphed = edited_run(client, pace=1000)
        reach(client, graphed, 1500)
        client.pause(graphed)
        client.resume(graphed, pace=0)
        (row,) = client.wait(graphed)
        assert row["device"].startswith("cuda:") and row["status"] == "finished" and not notes(client, graphed)
    assert len(set(results(graphed)[1]["step"])) >= 2
    for fault, reason in (("capture", "capture failed with RuntimeError"), ("replay", "other results")) if fake else ():
        command("smartpong-daemon", "stop")
        use_fake_gpu(fault=fault)
        with started() as client:
            eager = edited_run(client)
            (row,) = client.wait(eager)
            (note,) = notes(client, eager)
        assert (row["status"], row["error"], row["device"]) == ("finished", None, "cuda:0")
        assert "without a CUDA graph" in note and reason in note and results(eager) == results(graphed)


def test_a_gpu_that_triton_cannot_compile_for_trains_uncompiled(home, use_fake_gpu):
    use_fake_gpu(fault="triton")
    with started() as client:
        wanted, plain = client.train(TABLE, compile=True) + client.train(TABLE)
        client.wait(wanted, plain)
        (note,) = notes(client, wanted)
    assert "uncompiled" in note and "PTX assembly aborted" in note
    assert results(wanted)[::2] == results(plain)[::2]  # a compiled run may be evaluated more often
    assert "note  triton" in command("smartpong", "doctor").stdout


def test_doctor_tries_a_capture(home, use_fake_gpu):
    use_fake_gpu(fault="replay")
    said = command("smartpong", "doctor").stdout
    assert "ok    triton" in said and "no CUDA graph and are slower, since its replay" in said


def test_a_driver_that_is_too_old_is_named_wherever_the_user_looks(home, use_fake_gpu, drive):
    use_fake_gpu(driver_cuda=12)
    advice = "Install torch 2.14.0+cu126"
    assert advice in command("smartpong", "train", "pong-ppo", "device=cuda", ok=False).stderr
    assert advice in command("smartpong", "doctor", ok=False).stdout
    assert advice in command("smartpong-daemon", "start", "--idle").stderr
    done = command(
        "smartpong", "train", "pong-random", "steps=1", "compile=false", "envs=2", "eval_episodes=1", "--wait"
    )
    assert advice in done.stderr and advice in command("smartpong", "show", done.stdout.strip()).stdout
    assert [run["device"] for run in listed()] == ["cpu"]

    async def script(user):
        await user.sees("GPU unused: see 6")
        await user.press("6")
        await user.sees("2.14.0+cu126")

    drive(script)


def test_pong_all_trains_through_graphs(home, use_fake_gpu):
    """Its own learners and networks, with few envs and steps."""
    if not torch.cuda.is_available():
        use_fake_gpu()
    small = [
        "steps=1",
        "compile=false",
        "envs=4",
        "eval_episodes=1",
        "batch=8",
        "memory=100",
        "rollout=4",
        "frameskip=8",
    ]
    with started() as client:
        runs = command("smartpong", "train", "pong-all", *small, "--wait").stdout.split()
        assert [(run["status"], run["device"][:4]) for run in listed()] == [("finished", "cuda")] * 11
        assert not [note for run in runs for note in notes(client, run)]
