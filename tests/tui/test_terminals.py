"""Real terminals, and a real ssh server on loopback."""

import os
import pty
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pandas
import psutil
import pytest

from smartpong.access.remote import Remote
from smartpong.core.errors import NoDaemon
from tests.helpers import BIN, gone, reach, tiny, until

SSHD = "/usr/sbin/sshd"
BRAILLE = re.compile("[\u2801-\u28ff]")


class Terminal:
    def __init__(self, folder):
        self.socket = folder / "tmux"

    def tmux(self, *words):
        return subprocess.run(
            ["tmux", "-u", "-f/dev/null", "-S", self.socket, *words], capture_output=True, text=True
        ).stdout

    def open(self, line):
        self.tmux("new", "-d", "-x100", "-y30", f"exec env LANG=C.UTF-8 PATH={BIN}:$PATH {line}")
        return int(self.tmux("display", "-p", "#{pane_pid}"))

    def shows(self, pattern):
        return until(lambda: re.search(pattern, self.tmux("capture-pane", "-p")))


@pytest.fixture
def terminal(tmp_path_factory):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    terminal = Terminal(tmp_path_factory.mktemp("t"))
    yield terminal
    terminal.tmux("kill-server")


def test_training_outlives_a_lost_terminal_and_the_history_is_there_again(client, terminal):
    (run,) = client.train(tiny(steps=10**6, pace=3000))
    pid = terminal.open("smartpong")
    terminal.shows(BRAILLE)
    terminal.tmux("kill-server")
    until(lambda: gone(pid))
    reach(client, run, client.show(run)["step"] + 3000)

    pid = terminal.open("PYTHONIOENCODING=latin-1 NO_COLOR=1 smartpong")
    screen = terminal.shows(r"(?s)A snake-ppo.*").string
    assert screen.isascii() and re.search(r" 0 +\d+k?", screen)
    terminal.tmux("send-keys", "q")
    until(lambda: gone(pid))
    assert client.show(run)["status"] == "running"


def test_a_person_plays_snake_and_classic_against_an_agent(client, terminal, tmp_path):
    pid = terminal.open(f"smartpong play --game snake size=6 --record {tmp_path / 'mine.parquet'}")
    terminal.shows("Arrows or WASD")
    terminal.tmux("send-keys", "Up")
    terminal.shows("Game over, score")
    terminal.tmux("send-keys", "q")
    until(lambda: gone(pid))
    terminal.tmux("kill-server")
    assert pandas.read_parquet(tmp_path / "mine.parquet").action.tolist() == [0] * 4  # up, into the wall
    game = {"id": "snake", "size": 6, "actions": 4, "envs": 2}
    (pupil,) = client.train(tiny("qtable", game, steps=64, dataset=str(tmp_path / "mine.parquet")))
    assert client.wait(pupil)[0]["status"] == "finished"

    (run,) = client.train(tiny("qtable", {"id": "classic", "envs": 256, "ball_speed": 10}, steps=300_000))
    client.wait(run)
    terminal.open(f"smartpong play {run}")
    terminal.shows("Arrows or WASD")
    terminal.tmux("send-keys", "Down")
    terminal.shows(r"you +\d+ +[1-9]")


def test_a_key_in_the_dashboard_starts_a_game_against_a_pong_run_and_comes_back(client, terminal):
    game = {"id": "pong", "envs": 2, "observation": "pixels", "size": 20}
    client.wait(*client.train(tiny("a2c", game, steps=32, eval_episodes=1, name="champion")))
    pid = terminal.open("smartpong")
    terminal.shows("finished")
    terminal.tmux("send-keys", "3", "P")

    def row_of_paddle():
        screen = terminal.shows("you>")
        return screen.string[: screen.start()].count("\n")

    terminal.shows("you  0 +0  champion")
    start = row_of_paddle()
    terminal.tmux("send-keys", "-", "Down")
    terminal.shows(r"(?s)Serve in.*x0\.7")
    until(lambda: row_of_paddle() > start)
    terminal.tmux("send-keys", "p")
    terminal.shows("Paused")
    terminal.tmux("send-keys", "C-c")
    terminal.shows("Runs · 1/1")
    terminal.tmux("send-keys", "C-c")
    until(lambda: gone(pid))


def test_the_dashboard_ends_with_a_terminal_that_sends_no_signal(home):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [BIN / "smartpong"], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as app:
        os.close(theirs)
        until(lambda: b"Runs" in os.read(ours, 1 << 16))
        os.close(ours)
        try:
            assert app.wait(60) == 0
        finally:
            app.kill()


@pytest.fixture
def box(tmp_path, monkeypatch):
    """An sshd of the test's own, and an `ssh` on PATH that knows it as `box`."""
    if not (Path(SSHD).exists() and os.getuid() == 0):
        pytest.skip("needs sshd, and root to start it")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    Path("/run/sshd").mkdir(exist_ok=True)
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"AuthorizedKeysFile={tmp_path}/user.pub",
        "StrictModes=no",
        "PidFile=none",
        "UsePAM=yes",
        "PasswordAuthentication=no",
    ]
    client = f"-F/dev/null -p{port} -i{tmp_path}/user -oHostName=127.0.0.1"
    client += " -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {client} "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with subprocess.Popen(
        [SSHD, "-D", "-f/dev/null", "-h", tmp_path / "host", *(f"-o{one}" for one in settings)]
    ) as server:
        until(lambda: psutil.Process(server.pid).net_connections())
        yield psutil.Process(server.pid)
        server.terminate()


def test_a_dashboard_watches_and_steers_through_ssh_and_survives_a_dropped_link(
    client, shared_home, box, drive, monkeypatch
):
    (run,) = client.train(tiny(steps=10**6, pace=3000))
    monkeypatch.setenv("SMARTPONG_HOME", "/nowhere")
    with pytest.raises(NoDaemon, match="--remote-command"):
        Remote("box", "no-such-command")

    async def script(user):
        await user.until(lambda: BRAILLE.search(user.text) and "live · snake-ppo" in user.text)
        for session in box.children():
            session.kill()
        await user.sees("reconnecting")
        await user.sees("paced: g lifts")
        await user.press("p")
        await user.until(lambda: client.show(run)["status"] == "paused")

    drive(script, source=Remote("box", f"SMARTPONG_HOME={shlex.quote(str(shared_home.path))} {BIN}/smartpong-daemon"))
