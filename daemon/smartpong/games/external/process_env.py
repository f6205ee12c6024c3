"""Copies of a game in several processes, for emulators that hold the GIL. The processes load no torch.

Gymnasium's AsyncVectorEnv takes a process for each env, and so a message for each 0.2 ms step of an emulator.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from smartpong.core.errors import SmartPongError
from smartpong.games.external.vector_envs import Env, StepResults, SyncVectorEnv, VectorEnv


class ProcessVectorEnv(VectorEnv):
    """Plays the same games as one `SyncVectorEnv`, whatever the number of processes."""

    def __init__(self, make_env: Callable[[], Env], envs: int, processes: int) -> None:
        self.groups = np.array_split(np.arange(envs), processes)  # the envs of each process
        self.connections = []
        self.processes = []
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # which has the folder of a user's game
        for group in self.groups:
            ours, theirs = Pipe()
            with theirs:
                line = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
                self.processes.append(subprocess.Popen(line, pass_fds=[theirs.fileno()], env=environment))
            ours.send((make_env, len(group)))
            self.connections.append(ours)

    def _call(self, method: str, arguments: Iterable[object]) -> list[Any]:
        """Calls that method of the first processes' vector envs, with an argument for each."""
        asked = []
        try:
            for connection, argument in zip(self.connections, arguments, strict=False):
                connection.send((method, argument))
                asked.append(connection)
            return [connection.recv() for connection in asked]
        except (EOFError, ConnectionError):
            raise SmartPongError("A process that plays the game has died. The run's log may say why.") from None

    def reset(self, seed: int) -> np.ndarray:
        return np.concatenate(self._call("reset", [seed + int(group[0]) for group in self.groups]))

    def step(self, actions: np.ndarray) -> StepResults:
        results = self._call("step", [actions[group] for group in self.groups])
        return StepResults(*map(np.concatenate, zip(*results, strict=True)))

    def read_each(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return np.concatenate(self._call("read_each", [read] * len(self.groups)))

    def read_first(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return self._call("read_first", [read])[0]

    def skip_finished(self, finished: np.ndarray) -> None:
        self._call("skip_finished", [finished[group] for group in self.groups])

    def close(self) -> None:
        for connection in self.connections:
            connection.close()
        for process in self.processes:
            process.wait()


def spread_over_cores(make_env: Callable[[], Env], envs: int, cores: int) -> SyncVectorEnv | ProcessVectorEnv:
    if min(envs, cores) == 1:
        return SyncVectorEnv([make_env() for _ in range(envs)])
    return ProcessVectorEnv(make_env, envs, min(envs, cores))


def serve(connection: Connection) -> None:
    """Until the other end closes. A signal to the whole job is for the worker, which still has a step to finish."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Otherwise waking this process takes the worker off its core, before it has sent the others their actions.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        make_env, count = connection.recv()
        envs = SyncVectorEnv([make_env() for _ in range(count)])
        while True:
            method, argument = connection.recv()
            connection.send(getattr(envs, method)(argument))
    except (EOFError, ConnectionError):
        return


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
