"""Other users, other people's runs, and clients that misbehave. Every socket here is the test's own daemon's."""

import contextlib
import json
import os
import shutil
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smartpong
from smartpong import Client, SmartPongError
from smartpong.access.launch import launch
from smartpong.core.home import Home
from smartpong.protocol.client import dial
from smartpong.protocol.parsing import parse
from smartpong.protocol.wire import read_address
from smartpong.service import logout
from smartpong.service.routes import ROUTES
from tests.helpers import command, listed, reach, tiny, until

HELLO = b'{"op": "hello", "protocol": 1}\n'
NOBODY = 65534
OWN_GAME = """
import pathlib, gymnasium
pathlib.Path(__file__).with_name("imported").touch()
gymnasium.register("Mine-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=20)
"""


def as_nobody(action):
    """Whether `action` succeeds for another user."""
    if not (pid := os.fork()):
        try:
            os.setgid(NOBODY), os.setuid(NOBODY)
            os._exit(0 if action() else 1)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to become a second user")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_another_user_can_neither_connect_nor_read():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # a home that the user made, open to all
        home = Home(folder)
        with launch(home)[0] as client:
            (run,) = client.train(tiny(), paused=True)
        path = Path(read_address(home)["socket"])

        def greeted():
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(path))
                connection.sendall(HELLO)
                return connection.recv(100)

        try:
            assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700 and as_nobody(lambda: os.listdir(folder))  # noqa: PTH208
            for file in (home.address, home.daemon_log, home.folder("runs", run) / "run.parquet"):
                assert not as_nobody(file.read_bytes)
            assert greeted() and not as_nobody(greeted)
            path.parent.chmod(0o777), path.chmod(0o777)
            assert not as_nobody(greeted)
        finally:
            command("smartpong-daemon", "stop", env=os.environ | {"SMARTPONG_HOME": folder})


def test_someone_elses_game_is_imported_only_once_the_user_has_named_it(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN_GAME)
    imported = tmp_path / "imported"
    with launch(home)[0] as client:
        (run,) = client.train(tiny(game={"id": "mine:Mine-v0", "envs": 4}, steps=640, pace=10))
        reach(client, run, 1)
    command("smartpong-daemon", "stop")
    imported.unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))

    command("smartpong", "show", run)
    assert smartpong.load_policy(run)([0, 0, 0, 0]) in (0, 1)
    assert "--trust" in command("smartpong", "eval", run, ok=False).stderr
    client = launch(home)[0]
    assert "--trust" in client.wait(run)[0]["error"]
    for attempt in (client.resume, client.fork):
        with pytest.raises(SmartPongError, match="that you have not named"):
            attempt(run)
    assert not imported.exists()
    command("smartpong", "resume", run, "game.id=mine:Mine-v0", "pace=0", "--wait")
    assert "over 2 games" in command("smartpong", "eval", run, "--on", "mine:Mine-v0", "--episodes", 2).stdout


def test_a_name_is_only_ever_text(client, shared_home):
    name = "../[red]$(touch x); `id` %s"
    (other,), (run,) = client.train(tiny(), paused=True), client.train(tiny(name=name), paused=True)
    assert name in command("smartpong", "ls").stdout
    command("smartpong", "rm", name)
    assert [row["run_id"] for row in listed()] == [other] and not list(shared_home.path.rglob(run))


def test_clients_that_stall_vanish_or_send_garbage_harm_nobody(client, shared_home):
    (run,) = client.train(tiny(pace=3000))
    daemon = psutil.Process(client.greeting["pid"])
    client.request("history", run=reach(client, run, 500)["run_id"])
    memory = daemon.memory_info().rss
    with contextlib.ExitStack() as stack:
        stalled, garbled, flooding, old = (stack.enter_context(dial(shared_home)) for _ in range(4))
        stalled.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            stalled.sendall(HELLO + json.dumps({"op": "show", "run": run}).encode().ljust(63).__add__(b"\n") * 200_000)
        with dial(shared_home) as vanishing:
            vanishing.sendall(HELLO + b'{"op": "ls"}\n{"op": "l')
        garbled.sendall(b"\xff\x00\n[]\n" + b"[" * 9999 + b'\n{"op": "ls"}\n' + HELLO + b'{"op": "show", "run": 5}\n')
        answers = [json.loads(line) for line, _ in zip(garbled.makefile(), range(5), strict=False)]
        assert [answer["ok"] for answer in answers] == [False] * 4 + [True]
        with contextlib.suppress(ConnectionError):
            flooding.sendall(b"x" * 1_100_000)
        assert "at most 1,000,000 bytes" in flooding.recv(200).decode()
        old.sendall(b'{"op": "hello", "protocol": 0}\n')
        assert "smartpong-daemon stop" in old.recv(500).decode()
        crowd = [stack.enter_context(Client()) for _ in range(50)]
        assert all(one.ls() for one in crowd) and client.wait(run)[0]["status"] == "finished"
        assert daemon.memory_info().rss - memory < 50e6
    assert not daemon.net_connections("inet")
    until(lambda: daemon.num_fds() < 30)


fields = st.sampled_from(sorted({name for kind in ROUTES for name in kind.__dataclass_fields__}))
values = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3)
requests = st.builds(
    lambda op, rest: json.dumps({"op": op} | rest).encode(),
    st.sampled_from(sorted(kind.op for kind in ROUTES)),
    st.dictionaries(fields, values, max_size=3),
)


@given(st.binary() | requests)
def test_any_line_is_parsed_or_refused_with_a_message(line):
    try:
        request = parse(line, ROUTES)
    except SmartPongError as error:
        assert 10 < len(str(error)) < 600
    else:
        assert type(request) in ROUTES and request.op == json.loads(line)["op"]


@pytest.mark.parametrize(
    ("answer", "scope", "warned"),
    [("true", "session-3.scope", True), ("false", "session-3.scope", False), ("true", "app.slice", False)],
)
def test_start_warns_where_logging_out_would_end_the_daemon(tmp_path, monkeypatch, answer, scope, warned):
    (tmp_path / "cgroup").write_text(f"0::/user.slice/user-1000.slice/{scope}\n")
    (tmp_path / "busctl").write_text(f"#!/bin/sh\necho b {answer}\n")
    (tmp_path / "busctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    assert ("enable-linger" in (logout.warning(str(tmp_path / "cgroup")) or "")) == warned


def test_the_daemon_has_a_session_of_its_own_and_speaks_to_a_shell_script(home):
    command("smartpong-daemon", "start", "--idle")
    address = read_address(home)
    assert os.getsid(address["pid"]) == address["pid"]
    script = "import socket,sys; s=socket.socket(1); s.connect(sys.argv[1]); "
    script += "s.sendall(sys.stdin.buffer.read()); s.shutdown(1); print(s.makefile().read())"
    said = subprocess.check_output(
        [shutil.which("python3"), "-c", script, address["socket"]], input=HELLO + b'{"op":"ls"}\n'
    )
    assert json.loads(said.split()[-1])["runs"] == []


def test_an_edit_to_a_users_game_is_never_hidden_by_a_warm_worker(client, tmp_path, monkeypatch):
    for limit in (3, 5):
        (tmp_path / str(limit)).mkdir()
        monkeypatch.chdir(tmp_path / str(limit))
        Path("mine.py").write_text(OWN_GAME.replace("20", str(limit)))
        (run,) = client.train(tiny(game={"id": "mine:Mine-v0", "envs": 4}, steps=64))
        assert client.wait(run)[0]["score"] == limit
