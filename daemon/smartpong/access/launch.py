"""Starting and stopping the detached daemon."""

import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.client import Client, dial
from smartpong.protocol.requests import Train
from smartpong.protocol.wire import encode, peer_of

START_SECONDS = 120
RIVAL_SECONDS = 10  # for a daemon that another command is starting, or that is binding its socket anew
POLL = 0.02


def connect(home: Home) -> Client | None:
    try:
        return Client(home)
    except NoDaemon:
        return None


def launch(home: Home, request: Train | None = None, **options: Any) -> tuple[Client, bool]:
    """Starts a daemon, which carries out `request` before it answers. Also returns whether the one reached is it."""
    home.create()
    deadline = time.monotonic() + RIVAL_SECONDS
    while True:
        with home.daemon_log.open("a") as log:
            daemon = subprocess.Popen(
                [sys.executable, "-P", "-m", "smartpong.service"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                start_new_session=True,
            )
        assert daemon.stdin and daemon.stdout
        with daemon.stdin, daemon.stdout:
            daemon.stdin.write(encode({"home": home.path, "options": options, "request": request and vars(request)}))
            daemon.stdin.close()
            if client := _await_answer(home, daemon):
                ours = client.greeting["pid"] == daemon.pid
                if not ours:
                    daemon.kill()
                    daemon.wait()
                return client, ours
            said = json.loads(daemon.stdout.read() or "{}")
        if daemon.returncode == 0:
            raise NoDaemon("The daemon has done its work and stopped.")
        if not said.get("in_use") or time.monotonic() > deadline or home.other_hosts():
            raise SmartPongError(said.get("error", f"The daemon did not start. See {home.daemon_log}."))


def _await_answer(home: Home, daemon: subprocess.Popen[bytes]) -> Client | None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        exited = daemon.poll() is not None
        if (client := connect(home)) or exited:
            return client
        time.sleep(POLL)
    raise SmartPongError(f"The daemon has not answered in {START_SECONDS} s. See {home.daemon_log}.")


def stop(home: Home) -> None:
    """Returns once the daemon has checkpointed its runs and exited. A signal works on a daemon of any version."""
    import psutil

    with dial(home) as connection:
        daemon = psutil.Process(peer_of(connection).pid)
    os.kill(daemon.pid, signal.SIGTERM)
    try:
        while daemon.is_running() and daemon.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL)
    except psutil.NoSuchProcess:
        return
