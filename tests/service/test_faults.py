"""Real processes are killed, and real files damaged."""

import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import smartpong
from smartpong import Client, SmartPongError
from smartpong.access.launch import connect, launch
from smartpong.protocol.wire import read_address
from smartpong.store import checkpoints
from smartpong.store.tables import SCHEMAS
from tests.helpers import AGENTS, BIN, FIXTURE, command, gone, listed, reach, results, tiny, until


def write_config(folder, table):
    def inline(value):
        return (
            "{" + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + "}"
            if isinstance(value, dict)
            else json.dumps(value)
        )

    (folder / "run.toml").write_text("".join(f"{key} = {inline(value)}\n" for key, value in table.items()))
    return folder / "run.toml"


@pytest.mark.timeout(1200)  # it starts a dozen workers, each of which takes long on a loaded machine
def test_kills_and_stops_lose_nothing_for_any_algorithm(home):
    client = launch(home, max_runs=1)[0]
    calm = [client.train(tiny(agent), paused=True)[0] for agent in AGENTS]
    faults = ["stop", "worker", "daemon", "both", "worker", "term both", "daemon"]
    for agent, twin, fault in zip(AGENTS, calm, faults, strict=True):
        (run,) = client.train(tiny(agent, pace=4000))
        worker, daemon = reach(client, run, 1500)["pid"], client.greeting["pid"]
        edit = {"pace": 4000} if agent == "random" else {"gamma": 0.5}
        client.set(twin, at=client.set(run, **edit), **edit | {"pace": 0})
        if fault == "stop":
            client.set(run, pace=50)  # so that it does not finish while the command starts
            command("smartpong-daemon", "stop")
        for pid in {"worker": [worker], "daemon": [daemon], "stop": []}.get(fault, [worker, daemon]):
            os.kill(pid, signal.SIGTERM if "term" in fault else signal.SIGKILL)
        until(lambda: gone(worker) and (fault == "worker" or gone(daemon)))  # noqa: B023
        for path in (path for table in SCHEMAS for path in (home.path / table).glob("*/*") if fault != "worker"):
            pq.read_table(path)
        if fault != "worker":
            assert listed()[-1]["status"] in ("interrupted", "queued")
            client = launch(home, max_runs=1)[0]
        client.set(run, pace=0)
        client.resume(twin)
        assert [row["status"] for row in client.wait(run, twin)] == ["finished"] * 2
        assert results(run) == results(twin), agent


def test_a_hung_worker_is_replaced_and_one_that_keeps_dying_fails(home, monkeypatch):
    monkeypatch.setenv("SMARTPONG_STALL_SECONDS", "2")
    client = launch(home)[0]
    (run,) = client.train(tiny(pace=10))
    pid = reach(client, run, 0)["pid"]
    os.kill(pid, signal.SIGSTOP)
    until(lambda: gone(pid))
    while (row := client.show(run))["status"] != "failed":
        if row["pid"] not in (None, pid):
            os.kill(pid := row["pid"], signal.SIGSEGV)
    assert "SIGSEGV, 4 times in a row" in row["error"] and "hung" in row["events"][1]["value"]
    assert "SIGSEGV" in command("smartpong", "wait", run, ok=False).stderr


def test_a_nan_pauses_at_the_last_good_checkpoint_and_supersedes_later_edits(client):
    agent = {
        "id": "td-lambda",
        "minibatches": 8,
        "optimizer": "sgd",
        "max_grad_norm": 0,
        "layer_norm": False,
        "lr": 1e-4,
    }
    (calm,), (run,) = client.train(tiny(agent)), client.train(tiny(agent), paused=True)
    client.set(run, lr=1, at=4300)
    client.resume(run)
    row, _ = client.wait(run, calm)
    assert (row["status"], row["step"]) == ("paused", 4096) and "diverged" in row["error"]
    client.resume(run)
    assert client.wait(run)[0]["status"] == "finished" and results(run) == results(calm)


def test_running_out_of_memory_fails_that_run_alone(client):
    import resource

    (calm,), (warm,) = client.train(tiny(pace=2000)), client.train(tiny(pace=10))
    reach(client, calm, 1)
    pid = reach(client, warm, 0)["pid"]
    client.stop(warm)
    size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (size + 2**29,) * 2)
    (greedy,) = client.train(tiny({"id": "dqn", "memory": "20M"}))
    assert "Out of memory. Lower game.envs" in client.wait(greedy)[0]["error"]
    assert client.wait(calm)[0]["status"] == "finished"
    with pytest.raises(SmartPongError, match=r"needs about.*agent\.memory"):
        client.train(tiny({"id": "dqn", "memory": "1B"}, {"id": "ALE/Pong-v5", "observation": "pixels"}))


@pytest.fixture
def small_disk(home):
    home.path.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", home.path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield home
    command("smartpong-daemon", "stop")
    subprocess.run(["umount", "--lazy", home.path], check=True)


def fill(file):
    subprocess.run(["dd", "if=/dev/zero", f"of={file}", "bs=4k", "oflag=append", "conv=notrunc"], capture_output=True)


def test_on_a_full_disk_start_names_the_cause_and_export_leaves_no_file(small_disk):
    shutil.copytree(FIXTURE, small_disk.path, dirs_exist_ok=True)
    fill(small_disk.path / "filler")
    assert "No space left" in command("smartpong-daemon", "start", ok=False).stderr
    assert "No space left" in command("smartpong", "export", "snake-ppo", small_disk.path / "a.csv", ok=False).stderr
    assert not list(small_disk.path.glob("*a.csv")) + list(small_disk.path.glob(".smartpong*"))


def test_a_full_or_read_only_disk_pauses_the_run_until_there_is_room(small_disk):
    client, filler = launch(small_disk)[0], small_disk.path / "filler"
    (calm,), (run,) = client.train(tiny()), client.train(tiny(pace=1500))
    client.wait(calm)
    reach(client, run, 500)
    fill(filler)
    (row,) = client.wait(run)
    fill(filler)  # with what the run has freed meanwhile
    assert row["status"] == "paused" and f"disk of {small_disk.path}" in row["error"]
    with pytest.raises(SmartPongError, match="No space left"):
        client.set(run, lr=0)
    filler.unlink()

    client.resume(run)
    reach(client, run, row["step"] + 500)
    folder = small_disk.folder("metrics", run)
    subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
    error = client.wait(run)[0]["error"]
    subprocess.run(["umount", folder], check=True)
    assert "cannot be written" in error
    client.resume(run, pace=0)
    assert client.wait(run)[0]["status"] == "finished" and results(run) == results(calm)


def test_a_damaged_checkpoint_is_passed_over_and_a_locked_run_waits(client, shared_home):
    (calm,), (run,) = client.train(tiny()), client.train(tiny(pace=2000))
    reach(client, run, 2000)
    client.pause(run)
    path = list(checkpoints.paths(shared_home, run).values())[-1]
    path.write_bytes(path.read_bytes()[:500])
    with FileLock(shared_home.run_lock(run)):
        client.resume(run, pace=0)
        client.wait(calm)
        assert client.show(run)["phase"] == "starting" and path.stat().st_size == 500
    client.wait(run)
    assert results(run) == results(calm)
    assert any(f"{path} is damaged" in (event["value"] or "") for event in client.show(run)["events"])


def test_ten_starts_at_once_make_one_daemon_and_one_run(home, tmp_path):
    config = write_config(tmp_path, tiny(pace=10))
    with ThreadPoolExecutor(10) as pool:
        outputs = list(pool.map(lambda _: command("smartpong-daemon", "start", config).stdout, range(10)))
    assert sum("has started" in output for output in outputs) == 1 and len(listed()) == 1
    assert all(f"pid {read_address(home)['pid']}," in output for output in outputs)


def test_a_deleted_socket_is_bound_anew_and_a_stale_one_replaced(home):
    launch(home)
    first = read_address(home)
    shutil.rmtree(Path(first["socket"]).parent)
    assert until(lambda: connect(home)).greeting["pid"] == first["pid"]
    stale = Path(read_address(home)["socket"])
    os.kill(first["pid"], signal.SIGKILL)
    until(lambda: gone(first["pid"]))
    command("smartpong-daemon", "status", ok=False)
    command("smartpong-daemon", "start", "--idle")
    assert not stale.parent.exists() and Client().ls() == []


def test_a_home_that_another_host_serves_is_refused(home):
    home.create()
    (home.daemon / "gpu-box-2.json").write_text("{}")
    with FileLock(home.daemon_lock):
        assert "on gpu-box-2" in command("smartpong-daemon", "start", "--idle", ok=False).stderr


def test_a_foreground_daemon_checkpoints_on_sigterm_and_can_run_until_done(home, tmp_path):
    config = write_config(tmp_path, tiny(pace=2000))
    with subprocess.Popen([BIN / "smartpong-daemon", "start", config, "--foreground"]) as daemon:
        client = until(lambda: connect(home))
        run = client.ls()[0]["run_id"]
        step = reach(client, run, 1000)["step"]
        daemon.terminate()
    (row,) = smartpong.load("runs").to_pylist()
    assert (
        daemon.returncode == 0
        and row["status"] == "interrupted"
        and row["step"] == max(checkpoints.paths(home, run)) >= step
    )
    command("smartpong", "set", run, "pace=0")
    assert "is finished" in command("smartpong-daemon", "start", config, "--foreground", "--until-done").stderr
    assert [row["status"] for row in listed()] == ["finished"]


def test_a_stored_home_of_format_1_opens_evaluates_and_resumes(home):
    shutil.copytree(FIXTURE, home.path)
    assert {table: len(smartpong.load(table)) > 0 for table in SCHEMAS} == dict.fromkeys(SCHEMAS, True)
    runs = listed()
    assert {run["agent"] for run in runs} == set(AGENTS)
    for run in runs:
        assert smartpong.load_policy(run["run_id"])([0.0] * 21) in range(3)
    assert (
        len(json.loads(command("smartpong", "eval", runs[0]["run_id"], "--episodes=3", "--json").stdout)["rewards"])
        == 3
    )
    client = launch(home)[0]
    ids = [run["run_id"] for run in runs]
    client.resume(*ids, steps=1024)
    assert [(row["status"], row["step"]) for row in client.wait(*ids)] == [("finished", 1024)] * len(ids)
    for run in ids:
        episodes = smartpong.load("episodes", run)["episode"].to_pylist()
        assert episodes == list(range(len(episodes))) and "without" not in str(client.show(run)["events"])


def test_other_damaged_files_are_named_and_never_change_a_result_silently(home):
    with launch(home)[0] as client:
        (done,), (edited,), (lost,) = client.train(tiny()), *(client.train(tiny(), paused=True) for _ in range(2))
        client.set(edited, lr=0)
        client.wait(done)
        fork = client.fork(done, pace=1)
        client.stop(fork)
    command("smartpong-daemon", "stop")
    victims = [
        max(home.folder(table, run).glob("*[0-9n].parquet"))
        for table, run in (("checkpoints", done), ("replays", done), ("events", edited), ("runs", lost))
    ]
    for path in (*victims, *home.folder("checkpoints", fork).iterdir()):
        path.write_bytes(b"rubbish")

    evaluated = command("smartpong", "eval", done, "--episodes=1", "--json")
    assert str(victims[0]) in evaluated.stderr and json.loads(evaluated.stdout)["step"] < 8192
    assert f"smartpong rm {lost}" in command("smartpong", "ls").stderr
    command("smartpong", "rm", lost)
    client = launch(home)[0]
    assert client.request("replay", run=done)["frames"] and str(victims[1]) in home.daemon_log.read_text()
    client.resume(edited, fork)
    paused, failed = client.wait(edited, fork)
    assert f"{victims[2]} is damaged" in paused["error"] and "Fork its parent again" in failed["error"]
    assert not list(home.path.rglob(lost))


def test_a_hung_worker_holds_up_no_other_run(client):
    (hung,), (other,) = client.train(tiny(pace=10)), client.train(tiny(pace=10))
    pid = reach(client, hung, 0)["pid"]
    os.kill(pid, signal.SIGSTOP)
    with subprocess.Popen([BIN / "smartpong", "pause", hung]) as pausing:
        assert client.request("replay", run=hung)["frames"] == []
        client.stop(other)
        assert pausing.poll() is None
        os.kill(pid, signal.SIGCONT)
    assert [row["status"] for row in client.ls()] == ["paused", "stopped"]
