"""A real Ray cluster of two nodes, on the loopback of a network namespace of its own.

Ray's head looks for cloud metadata services when it starts. In the namespace it can reach nothing.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest
import torch

from smartpong import Client, SmartPongError
from smartpong.service.registry import new_run
from tests.helpers import BIN, command, reach, results, tiny, until

CLUSTER = """
import sys
from ray.cluster_utils import Cluster
small = {"object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
head = {"num_cpus": 1, "num_gpus": 1, "include_dashboard": False, "_system_config": quick}
cluster = Cluster(True, head_node_args=small | head)
second = cluster.add_node(num_cpus=1, **small)
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.readline()
cluster.remove_node(second, allow_graceful=False)
print("killed", flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster(home, monkeypatch, tmp_path_factory):
    if not find_spec("ray"):
        pytest.skip("needs Ray")
    if not shutil.which("ip") or subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode:
        pytest.skip("needs iproute2, and the right to make a network namespace")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # makes Ray use loopback
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("ray")))  # where Ray keeps its token
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    line = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, "-c", CLUSTER]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        family = []
        try:
            yield process, *process.stdout.readline().split()
        finally:
            family = psutil.Process(process.pid).children(recursive=True)
            command("smartpong-daemon", "stop")
            process.stdin.close()
    for leftover in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            leftover.kill()


def test_runs_train_on_a_cluster_and_one_whose_node_dies_resumes_on_the_other(home, cluster):
    process, address, raylet = cluster
    subprocess.run(
        ["nsenter", "-n", "-t", str(process.pid), BIN / "smartpong-daemon", "start", "--idle", "--ray", address],
        check=True,
    )
    client = Client()
    runs = [client.train(tiny("dqn", pace=300))[0] for _ in range(2)]
    workers = {run: psutil.Process(reach(client, run, 1000)["pid"]) for run in runs}
    (victim,) = [run for run in runs if int(raylet) in [parent.pid for parent in workers[run].parents()]]
    assert not [file for worker in workers.values() for file in worker.open_files() if str(home.path) in file.path]
    until(lambda: client.request("replay", run=victim)["step"] is None)
    assert client.request("history", run=victim)["series"]["mean_q"]

    until(lambda: len(client.show(victim)["checkpoints"]) > 1)
    for run in runs:
        client.set(run, gamma=0.5, at=6400)
    os.write(process.stdin.fileno(), b"\n")
    assert process.stdout.readline() == "killed\n"
    for run in runs:
        client.set(run, pace=0)
    assert [row["status"] for row in client.wait(*runs)] == ["finished"] * 2
    assert "crash" in [event["kind"] for event in client.show(victim)["events"]]
    assert results(runs[0]) == results(runs[1]) and len(results(victim)[0]["episode"]) > 100

    # Ray was only told that the head has a GPU.
    (row,) = client.wait(*client.train(tiny("random", device="auto", steps=1)))
    notes = [event["value"] for event in client.show(row["run_id"])["events"] if event["kind"] == "note"]
    assert row["status"] == "finished"
    assert torch.cuda.is_available() or (row["device"] == "cpu" and "finds no GPU" in notes[0])


def test_a_run_asks_only_for_what_one_node_has(monkeypatch):
    ray = pytest.importorskip("ray")
    from smartpong.service.cluster import Cluster

    nodes = [({"CPU": 64}, True), ({"CPU": 4, "GPU": 1}, True), ({"CPU": 32, "GPU": 1}, False), ({"GPU": 1}, True)]
    monkeypatch.setattr(ray, "init", lambda *_, **__: None)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Resources": has, "Alive": alive} for has, alive in nodes])
    cluster = Cluster("nowhere", None)

    def allocations(preset, **overrides):
        waiting = [(new_run(config, {}, True), False) for config in cluster.prepare([preset] * 2, overrides, "/", None)]
        return [(allocation.threads, bool(allocation.gpu)) for _, allocation in cluster.admit(waiting, [])]

    assert allocations("atari-ppo") == [(4, True)]
    assert allocations("pong-ppo", threads=8, device="cpu") == [(8, False)] * 2
    with pytest.raises(SmartPongError, match="takes 8 cores, and the largest node with a GPU has 4"):
        allocations("pong-ppo", threads=8)
