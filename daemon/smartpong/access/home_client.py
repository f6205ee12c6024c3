"""One way to ask about a home, whether or not its daemon is up."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from smartpong.access.background import SMARTPONG, BackgroundCommand
from smartpong.access.launch import connect, launch
from smartpong.core.errors import NoDaemon
from smartpong.core.home import Home
from smartpong.protocol import answers, requests
from smartpong.protocol.client import Client, from_caller
from smartpong.protocol.requests import Request
from smartpong.protocol.wire import encode
from smartpong.service.routes import ROUTES, Effect

if TYPE_CHECKING:
    from smartpong.store.archive import Archive

REQUESTS = (*ROUTES, requests.ListPresets, requests.Evaluate, requests.GetMaps)
EVAL_EPISODES = 10


class Source(Protocol):
    def ask[A](self, request: Request[A]) -> A: ...

    def play_command(self, *words: str) -> list[str]:
        """What runs `smartpong play` with these words in this terminal."""


class HomeClient:
    """Requests take the folder and the GPUs of this process.

    A listing also says if the daemon is `online`, and gives an `epoch` that changes when `since` loses its meaning.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.client: Client | None = None
        self.archive: Archive | None = None
        self.epoch = time.time()
        self.evaluations: dict[tuple[str, int | None], BackgroundCommand] = {}
        self.mapping: tuple[requests.GetMaps, BackgroundCommand] | None = None
        self.stamps: object = None

    def ask[A](self, request: Request[A]) -> A:
        answer: Any
        if isinstance(request, requests.ListPresets):
            answer = self._presets()
        elif isinstance(request, requests.Evaluate):
            answer = self._evaluate(request)
        elif isinstance(request, requests.GetMaps):
            answer = self._maps(request)
        else:
            answer = self._ask_daemon_or_files(from_caller(request))
        if isinstance(request, requests.ListRuns):
            answer |= {"online": self.client is not None, "epoch": self.epoch}
        return cast(A, answer)

    def close(self) -> None:
        """An evaluation goes on, since its result is stored."""
        self._cancel_maps()
        self._use(None)

    def _presets(self) -> answers.PresetList:
        from smartpong.config.registry import AGENTS
        from smartpong.config.sources import preset_summaries

        learners = {name: f"With game=ID, on any game. {model.summary}" for name, model in AGENTS.items()}
        return answers.PresetList(presets=preset_summaries() | learners)

    def play_command(self, *words: str) -> list[str]:
        return ["env", f"SMARTPONG_HOME={self.home.path}", *SMARTPONG, "play", *words]

    def _maps(self, request: requests.GetMaps) -> answers.MapProgress:
        if self.mapping and self.mapping[0] != request:
            self._cancel_maps()
        self.mapping = self.mapping or (request, BackgroundCommand(self.home, "map", "--json", "--", request.run))
        command = self.mapping[1]
        if not command.done:
            return answers.MapProgress(maps=None)
        self.mapping = None
        return answers.MapProgress(maps=command.result())

    def _cancel_maps(self) -> None:
        if self.mapping:
            self.mapping[1].cancel()
        self.mapping = None

    def _evaluate(self, request: requests.Evaluate) -> answers.EvalProgress:
        key = request.run, request.step
        if key not in self.evaluations:
            options = [f"--episodes={EVAL_EPISODES}", "--json", "--frames"]
            options += [] if request.step is None else [f"--step={request.step}"]
            self.evaluations[key] = BackgroundCommand(self.home, "eval", *options, "--", request.run)
        if not self.evaluations[key].done:
            return answers.EvalProgress(fraction=self.evaluations[key].progress, result=None)
        printed = self.evaluations.pop(key).result()
        replay = self.ask(requests.GetReplay(request.run, step=0))
        replay.update({"step": printed["step"], "frames": printed["frames"], "game_label": printed["game_label"]})
        result = answers.EvalResult(
            score=printed["score"], scores=printed["scores"], truncated=printed["truncated"], replay=replay
        )
        return answers.EvalProgress(fraction=1, result=result)

    def _use(self, client: Client | None) -> None:
        if self.client:
            self.client.close()
        self.client = client
        self.archive = None
        self.epoch = time.time()

    def _ask_daemon_or_files[A](self, request: Request[A]) -> A:
        route = ROUTES[type(request)]
        if self.client is None and (client := connect(self.home)):
            self._use(client)
        if self.client:
            try:
                return self.client.ask(request)
            except NoDaemon:
                self._use(None)
                if not route.read:
                    raise

        if route.read:
            archive = self._stored(refresh=isinstance(request, requests.ListRuns))
            return json.loads(encode(route.read(archive, request)))  # as it would come from a daemon
        if route.effect == Effect.READS:
            raise NoDaemon("No daemon is running.")
        if route.effect == Effect.TRAINS or not self.home.path.exists():
            self._check(request)
        if route.effect == Effect.TRAINS:
            client = launch(self.home)[0]
            self._use(client)
            return client.ask(request)

        from smartpong.service.daemon import answer_without_daemon

        answer = answer_without_daemon(self.home, request)
        self._use(None)
        return answer

    def _check(self, request: Request[Any]) -> None:
        """So that a slip neither starts a daemon nor makes a home."""
        if isinstance(request, requests.Train):
            from smartpong.service.placement import Placement

            Placement().prepare(request.configs, request.overrides, request.folder, request.gpus)
        elif isinstance(request, requests.StartSweep):
            from smartpong.config import sweeps

            sweeps.read(request.file, request.overrides, Path(request.folder))
        elif isinstance(request, requests.RunRequest):
            self._stored().find(request.run)
        elif isinstance(request, requests.RunsRequest):
            self._stored().select(request.runs)

    def _stored(self, refresh: bool = False) -> "Archive":
        """Commands change runs with no daemon too, and `refresh` checks for that."""
        from smartpong.store.archive import Archive
        from smartpong.store.runs import stamps

        if refresh and (found := stamps(self.home)) != self.stamps:
            self._use(None)
            self.stamps = found
        if self.archive is None:
            self.archive = Archive(self.home)
            # A daemon on another host that shares the home may really be running them.
            if not self.home.other_hosts():
                self.archive.mark_interrupted()
        return self.archive
