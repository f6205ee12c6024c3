"""The daemon's life: take the home's lock, serve, and put everything away."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from filelock import FileLock, Timeout

from smartpong.core.errors import SmartPongError, needs_extra
from smartpong.core.home import Home
from smartpong.core.status import Status
from smartpong.protocol.parsing import parse
from smartpong.protocol.requests import Request, Train
from smartpong.protocol.wire import encode
from smartpong.service.handlers import Handlers
from smartpong.service.placement import Placement
from smartpong.service.registry import RunRegistry
from smartpong.service.server import Server
from smartpong.service.supervisor import Supervisor
from smartpong.store.runs import refresh_index

CHECK_SECONDS = 1

log = logging.getLogger("smartpong")


class HomeInUse(SmartPongError):
    pass


@dataclass(frozen=True)
class Options:
    gpus: str | None = None
    max_runs: int | None = None
    until_done: bool = False
    ray: str | None = None


@contextlib.contextmanager
def owning(home: Home) -> Iterator[RunRegistry]:
    """The right to write a home's runs, which one process on one host has at a time."""
    home.create()
    try:
        lock = FileLock(home.daemon_lock).acquire(timeout=0.2)
    except Timeout:
        hosts = home.other_hosts()
        where = (
            f"on {hosts[0]}. Use it there, or set another SMARTPONG_HOME" if hosts else "here. Try again in a moment"
        )
        raise HomeInUse(f"A daemon already has {home.path}, {where}.") from None
    except OSError as error:
        raise SmartPongError(f"The home {home.path} cannot be written: {error.strerror}.") from None
    with lock:
        shutil.rmtree(home.staging, ignore_errors=True)
        registry = RunRegistry(home)
        registry.mark_interrupted()
        try:
            yield registry
        finally:
            if home.daemon.is_dir():
                refresh_index(home)


def answer_without_daemon[A](home: Home, request: Request[A]) -> A:
    """Carries out a request as a daemon would, with none running and no training started."""
    checked = parse(encode({"op": request.op, **vars(request)}), [type(request)])
    with owning(home) as registry:
        return asyncio.run(Handlers(Supervisor(registry, Placement())).answer(checked))


def serve(home: Home, options: Options, first_request: Train | None, *, echo: bool = False) -> bool:
    """Runs until a signal, or until the work is done. Returns whether no run failed meanwhile."""
    os.umask(0o077)
    with owning(home) as registry:
        outlets: list[logging.Handler] = [logging.FileHandler(home.daemon_log)]
        if echo:
            outlets.append(logging.StreamHandler())
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=outlets, force=True)
        failed_before = {run.run_id for run in registry.runs.values() if run.error}
        asyncio.run(_serve(registry, options, first_request))
        return not any(
            run.error and run.status != Status.QUEUED and run.run_id not in failed_before
            for run in registry.runs.values()
        )


def _placement(options: Options) -> Placement:
    if options.ray is None:
        return Placement(options.gpus, options.max_runs)
    with needs_extra("cluster"):
        from smartpong.service.cluster import Cluster
    return Cluster(options.ray, options.max_runs)


async def _serve(registry: RunRegistry, options: Options, first_request: Train | None) -> None:
    supervisor = Supervisor(registry, _placement(options))
    handlers = Handlers(supervisor)
    server = Server(registry.home, handlers)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    if first_request:
        await handlers.answer(first_request)
    reading = asyncio.create_task(handlers.loads.keep_reading())
    try:
        await server.listen()
        log.info("The daemon (pid %d) serves %s", os.getpid(), registry.home.path)
        supervisor.open()
        while not (options.until_done and supervisor.idle.is_set()) and registry.home.daemon_lock.exists():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), CHECK_SECONDS)
                break
            supervisor.check_workers()
            with contextlib.suppress(OSError):  # a full temp folder must not end training
                await server.listen()
    finally:
        reading.cancel()
        closing = asyncio.create_task(supervisor.close())
        while not (await asyncio.wait([closing], timeout=CHECK_SECONDS))[0]:
            supervisor.check_workers()
        server.close()
        log.info("The daemon has stopped")
