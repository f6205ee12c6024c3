"""Copies of a game in several processes, which load no torch.

Gymnasium's AsyncVectorEnv has a process for each of its envs. Here each of those is a group of copies, so that there
is a process for each core, and one message for many steps.
"""

import ctypes
import functools
import multiprocessing.util
import os
import signal
import traceback
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from smartpong.core.errors import SmartPongError
from smartpong.core.text import first_line
from smartpong.core.user_code import explain_error
from smartpong.games.external.making import Env
from smartpong.games.external.vector_envs import MakeEnv, StepResults, SyncVectorEnv, VectorEnv

PR_SET_PDEATHSIG = 1


def _set_up_process() -> None:
    # A signal to the whole job is for the worker, which still has a step to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # a game that hangs never sees its pipe close
    # Otherwise waking this process takes the worker off its core, before it has sent the others their actions.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Group(Env):
    """Makes its copies when it is first called, since AsyncVectorEnv also builds one in the worker."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, make_env: MakeEnv, numbers: range, place: int) -> None:
        self.make_env = make_env
        self.numbers = numbers
        self.place = place
        self.copies: SyncVectorEnv | None = None

    def relay(self, method: str, arguments: list[Any]) -> Any:
        """Calls that method of its copies with its own argument, if there is one. An error is returned."""
        try:
            if self.copies is None:
                _set_up_process()
                self.copies = SyncVectorEnv(self.make_env, self.numbers)
            return getattr(self.copies, method)(arguments[self.place]) if self.place < len(arguments) else None
        except SmartPongError as error:
            return error
        except Exception as error:
            traceback.print_exc()
            return SmartPongError(explain_error(error) or f"The game raised {first_line(error)}.")

    def close(self) -> None:
        if self.copies:
            self.copies.close()


def _kill(env: Any) -> None:
    env.closed = True  # its own way to close would wait for answers
    for process in env.processes:
        process.kill()
        process.join()


class ProcessVectorEnv(VectorEnv):
    """Plays the same games as one `SyncVectorEnv`, whatever the number of processes."""

    def __init__(self, make_env: MakeEnv, envs: int, processes: int) -> None:
        self.groups = [range(group[0], group[-1] + 1) for group in np.array_split(np.arange(envs), processes)]
        makers = [functools.partial(Group, make_env, numbers, place) for place, numbers in enumerate(self.groups)]
        self.env: Any = gymnasium.vector.AsyncVectorEnv(makers, shared_memory=False, context="spawn", daemon=False)
        self.is_waiting = False
        self.kill = multiprocessing.util.Finalize(
            self, _kill, (self.env,), exitpriority=0
        )  # also if it is never closed

    def _call(self, method: str, arguments: list[Any]) -> tuple[Any, ...]:
        self.is_waiting = True
        try:
            answers = self.env.call("relay", method, arguments)
        except (EOFError, ConnectionError):
            raise SmartPongError("A process that plays the game has died. The run's log may say why.") from None
        self.is_waiting = False
        for answer in answers:
            if isinstance(answer, SmartPongError):
                raise answer
        return answers

    def _split(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[group.start : group.stop] for group in self.groups]

    def reset(self, seed: int) -> np.ndarray:
        return np.concatenate(self._call("reset", [seed] * len(self.groups)))

    def step(self, actions: np.ndarray) -> StepResults:
        *arrays, metrics = zip(*self._call("step", self._split(actions)), strict=True)
        return StepResults._make([*map(np.concatenate, arrays), [one for group in metrics for one in group]])

    def read_each(self, read: Callable[[Env], np.ndarray]) -> np.ndarray:
        return np.concatenate(self._call("read_each", [read] * len(self.groups)))

    def read_first[T](self, read: Callable[[Env], T]) -> T:
        return self._call("read_first", [read])[0]

    def skip_finished(self, finished: np.ndarray) -> None:
        self._call("skip_finished", self._split(finished))

    def close(self) -> None:
        if not self.is_waiting and all(process.is_alive() for process in self.env.processes):
            self.env.close()
        self.kill()


def spread_over_cores(make_env: MakeEnv, envs: int, cores: int) -> SyncVectorEnv | ProcessVectorEnv:
    if min(envs, cores) == 1:
        return SyncVectorEnv(make_env, range(envs))
    return ProcessVectorEnv(make_env, envs, min(envs, cores))
