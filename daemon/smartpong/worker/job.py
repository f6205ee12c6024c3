"""One job from start to end: the run's lock and log, and what became of it."""

import contextlib
import errno
import gc
import os
import traceback

import torch
from filelock import FileLock, Timeout

from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.home import Home
from smartpong.core.logs import printing_to
from smartpong.core.text import first_line
from smartpong.core.user_code import explain_error
from smartpong.protocol.worker_messages import Ended, Ending, Job
from smartpong.tensors.devices import is_out_of_memory
from smartpong.tensors.graphs import GraphError
from smartpong.worker.link import Link
from smartpong.worker.memory import release_freed
from smartpong.worker.session import Diverged, Session

LOCK_SECONDS = 30
MAKE_ROOM = "Make room, then resume the run."
OUT_OF_MEMORY = "Out of memory. Lower game.envs, agent.rollout, agent.memory or the network's size."


def perform(job: Job, link: Link) -> None:
    ending, error = _attempt(job, link)
    link.clip = list
    link.send(Ended(ending, error))
    gc.collect()
    gc.freeze()  # what is left is the compiler's, and would slow every later collection
    if ending in ("finished", "halted", "diverged"):  # after any other, CUDA may be unusable and the worker is ended
        torch.cuda.empty_cache()
    release_freed()


def _attempt(job: Job, link: Link) -> tuple[Ending, str | None]:
    home = Home(job.home)
    with contextlib.ExitStack() as stack:
        try:
            home.make(home.run_log(job.run_id).parent)
            stack.enter_context(printing_to(home.run_log(job.run_id)))
            stack.enter_context(FileLock(home.run_lock(job.run_id)).acquire(LOCK_SECONDS))
        except Timeout:
            return "failed", f"Another process holds {home.run_lock(job.run_id)}. End it, then resume."
        except OSError as error:
            return "blocked", f"{DiskError.of(home.path, error)} {MAKE_ROOM}"
        return _train(home, job, link)


def _train(home: Home, job: Job, link: Link) -> tuple[Ending, str | None]:
    try:
        return ("finished" if Session(home, job, link).train() else "halted"), None
    except GraphError as error:
        traceback.print_exc()
        link.note(f"This run goes on without a CUDA graph, and more slowly, since {error}.")
        return "graph_failed", None
    except Diverged as error:
        return "diverged", str(error)
    except DiskError as error:
        return "blocked", f"{error} {MAKE_ROOM}"
    except SmartPongError as error:
        return "failed", str(error)
    except (Exception, SystemExit) as error:
        if link.halted.is_set():  # a signal to the whole job also ends the compiler
            return "halted", None
        traceback.print_exc()
        if os.strerror(errno.ENOSPC) in str(error):  # as when the compiler's cache is on a full disk
            return "blocked", f"A disk is full: {first_line(error)}. {MAKE_ROOM}"
        if is_out_of_memory(error):
            return "failed", OUT_OF_MEMORY
        cause = explain_error(error) or f"{type(error).__name__}: {str(error).strip()[:300]}"
        return "failed", f"{cause} (see `smartpong-daemon logs {job.run_id}`)"
