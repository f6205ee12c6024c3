"""One job from start to end: the run's lock and log, and what became of it."""

import gc
import os
import sys
import traceback

import torch
from filelock import FileLock, Timeout

from smartpong.core.errors import DiskError, SmartPongError
from smartpong.core.home import Home
from smartpong.core.user_code import explain_error
from smartpong.protocol.worker_messages import Ended, Ending, Job
from smartpong.tensors.devices import is_out_of_memory
from smartpong.tensors.graphs import GraphError
from smartpong.worker.link import Link
from smartpong.worker.memory import release_freed
from smartpong.worker.session import Diverged, Session

LOCK_SECONDS = 30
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
    run_id = job.run_id
    try:
        try:
            home.make(home.run_log(run_id).parent)
            with home.run_log(run_id).open("a") as log:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
            lock = FileLock(home.run_lock(run_id)).acquire(LOCK_SECONDS)
        except Timeout:
            raise SmartPongError(f"Another process holds {home.run_lock(run_id)}. End it, then resume.") from None
        except OSError as error:
            raise DiskError.of(home.path, error) from None
        with lock:
            return ("finished" if Session(home, job, link).train() else "halted"), None
    except GraphError as error:
        traceback.print_exc()
        link.note(f"This run goes on without a CUDA graph, and more slowly, since {error}.")
        return "graph_failed", None
    except Diverged as error:
        return "diverged", str(error)
    except DiskError as error:
        return "blocked", f"{error} Make room, then resume the run."
    except SmartPongError as error:
        return "failed", str(error)
    except Exception as error:
        if link.halted.is_set():  # a signal to the whole job also ends the compiler
            return "halted", None
        traceback.print_exc()
        if is_out_of_memory(error):
            return "failed", OUT_OF_MEMORY
        cause = explain_error(error) or f"{type(error).__name__}: {str(error).strip()[:300]}"
        return "failed", f"{cause} (see `smartpong-daemon logs {run_id}`)"
