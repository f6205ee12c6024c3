"""What answers each request, in the daemon and with no daemon. Importing this loads neither."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from smartpong.protocol import requests

if TYPE_CHECKING:
    from smartpong.service.handlers import Handlers
    from smartpong.store.archive import Archive


class Effect(Enum):
    READS = auto()  # with no daemon it is answered from the files, if it can be
    CHANGES = auto()  # with no daemon it is carried out under the home's lock
    TRAINS = auto()  # with no daemon it starts one


@dataclass(frozen=True)
class Route[R: requests.Request[Any]]:
    """The daemon uses `serve` if there is one, and otherwise `read`."""

    request: type[R]
    effect: Effect
    read: Callable[[Archive, R], Any] | None = None
    serve: Callable[[Handlers, R], Awaitable[Any]] | None = None


ROUTES: dict[type[requests.Request[Any]], Route[Any]] = {}


def _add[R: requests.Request[Any]](route: Route[R]) -> None:
    ROUTES[route.request] = route


_add(Route(requests.Hello, Effect.READS, serve=lambda daemon, request: daemon.hello(request)))
_add(Route(requests.GetStatus, Effect.READS, serve=lambda daemon, request: daemon.status(request)))
_add(Route(requests.ListRuns, Effect.READS, read=lambda archive, request: archive.ls(request.since, request.runs)))
_add(Route(requests.ShowRun, Effect.READS, read=lambda archive, request: archive.show(request.run)))
_add(Route(requests.GetLog, Effect.READS, read=lambda archive, request: archive.log(request.run)))
_add(Route(requests.GetHistory, Effect.READS, read=lambda archive, request: archive.history(request)))
_add(
    Route(
        requests.GetReplay,
        Effect.READS,
        read=lambda archive, request: archive.replay(request.run, request.step),
        serve=lambda daemon, request: daemon.replay(request),
    )
)
_add(Route(requests.GetSweep, Effect.READS, serve=lambda daemon, request: daemon.sweep_status(request)))
_add(Route(requests.Train, Effect.TRAINS, serve=lambda daemon, request: daemon.train(request)))
_add(Route(requests.StartSweep, Effect.TRAINS, serve=lambda daemon, request: daemon.sweep(request)))
_add(Route(requests.Fork, Effect.TRAINS, serve=lambda daemon, request: daemon.fork(request)))
_add(Route(requests.Resume, Effect.TRAINS, serve=lambda daemon, request: daemon.controls.resume(request)))
_add(Route(requests.SetValues, Effect.CHANGES, serve=lambda daemon, request: daemon.controls.set(request)))
_add(Route(requests.Annotate, Effect.CHANGES, serve=lambda daemon, request: daemon.annotate(request)))
_add(Route(requests.Pause, Effect.CHANGES, serve=lambda daemon, request: daemon.controls.pause(request)))
_add(Route(requests.Stop, Effect.CHANGES, serve=lambda daemon, request: daemon.controls.stop(request)))
_add(Route(requests.Remove, Effect.CHANGES, serve=lambda daemon, request: daemon.controls.remove(request)))
