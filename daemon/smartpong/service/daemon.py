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
from smartpong.protocol.wire import Message, encode
from smartpong.service.books import Books
from smartpong.service.handlers import Handlers
from smartpong.service.placement import Placement
from smartpong.service.server import Server, respond
from smartpong.service.supervisor import Supervisor
from smartpong.store.runs import refresh_index

PATROL_SECONDS = 1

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
def owning(home: Home) -> Iterator[Books]:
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
        books = Books(home)
        books.mark_interrupted()
        try:
            yield books
        finally:
            if home.daemon.is_dir():
                refresh_index(home)


def answer_alone(home: Home, request: Message) -> Message:
    """Carries out a request as a daemon would, with none running and no training started."""
    with owning(home) as books:
        return asyncio.run(respond(Handlers(Supervisor(books, Placement())), encode(request)))


def serve(home: Home, options: Options, first_request: Message | None, *, echo: bool = False) -> bool:
    """Runs until a signal, or until the work is done. Returns whether no run failed meanwhile."""
    os.umask(0o077)
    with owning(home) as books:
        outlets: list[logging.Handler] = [
            logging.FileHandler(home.daemon_log),
            *([logging.StreamHandler()] if echo else []),
        ]
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=outlets, force=True)
        failed_before = {run.run_id for run in books.runs.values() if run.error}
        asyncio.run(_serve(books, options, first_request))
        return not any(
            run.error and run.status != Status.QUEUED and run.run_id not in failed_before for run in books.runs.values()
        )


def _placement(options: Options) -> Placement:
    if options.ray is None:
        return Placement(options.gpus, options.max_runs)
    with needs_extra("cluster"):
        from smartpong.service.cluster import Cluster
    return Cluster(options.ray, options.max_runs)


async def _serve(books: Books, options: Options, first_request: Message | None) -> None:
    supervisor = Supervisor(books, _placement(options))
    handlers = Handlers(supervisor)
    server, stopping = Server(books.home, handlers), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    if first_request and not (answer := await respond(handlers, encode(first_request)))["ok"]:
        raise SmartPongError(answer["error"])
    try:
        await server.listen()
        log.info("The daemon (pid %d) serves %s", os.getpid(), books.home.path)
        supervisor.open()
        while not (options.until_done and supervisor.idle.is_set()) and books.home.daemon_lock.exists():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), PATROL_SECONDS)
                break
            supervisor.patrol()
            with contextlib.suppress(OSError):  # a full temp folder must not end training
                await server.listen()
    finally:
        closing = asyncio.create_task(supervisor.close())
        while not (await asyncio.wait([closing], timeout=PATROL_SECONDS))[0]:
            supervisor.patrol()
        server.close()
        log.info("The daemon has stopped")
