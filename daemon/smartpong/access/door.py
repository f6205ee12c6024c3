"""One way to ask about a home, whether or not its daemon is up."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from smartpong.access.judging import Judging
from smartpong.access.launch import connect, launch, submit
from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.client import Client, train_request
from smartpong.protocol.wire import PROTOCOL, Message, encode

if TYPE_CHECKING:
    from smartpong.store.archive import Archive

STORED = ("ls", "show", "history", "replay", "log")  # answered from the files
STARTERS = ("resume", "fork")  # these are for training, so they start a daemon


class Source(Protocol):
    def request(self, op: str, **arguments: Any) -> Message: ...


class Door:
    """The daemon's requests, and three for the dashboard that run on the home's machine: presets, start and judge.

    `ls` also says whether the daemon is `online`, and gives an `epoch` that changes when `since` loses its meaning.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.client: Client | None = None
        self.archive: Archive | None = None
        self.epoch = time.time()
        self.judging: dict[tuple[str, int | None], Judging] = {}
        self.stamps: object = None

    def request(self, op: str, **arguments: Any) -> Message:
        if op in ("presets", "start", "judge"):
            return getattr(self, f"_{op}")(**arguments)
        if op in STARTERS:
            arguments["folder"] = str(Path.cwd())
        if self.client is None and (client := connect(self.home)):
            self._switch(client)
        if self.client:
            try:
                return self._label(op, self.client.request(op, **arguments))
            except NoDaemon:
                self._switch(None)
                if op not in STORED:
                    raise
        return self._label(op, self._alone(op, arguments))

    def _presets(self) -> Message:
        from smartpong.config.sources import preset_summaries

        return {"presets": preset_summaries()}

    def _start(self, config: str, overrides: dict[str, Any]) -> Message:
        client, answer = submit(self.home, train_request([config], overrides))
        client.close()
        return answer

    def _judge(self, run: str, step: int | None) -> Message:
        """Starts an evaluation, and answers with nothing until it is asked after the end."""
        if (run, step) not in self.judging:
            self.judging[run, step] = Judging(self.home, run, step)
        if not self.judging[run, step].done:
            return {}
        verdict = self.judging.pop((run, step)).result()
        return self.request("replay", run=run, step=0) | verdict

    def _switch(self, client: Client | None) -> None:
        if self.client:
            self.client.close()
        self.client, self.archive, self.epoch = client, None, time.time()

    def _label(self, op: str, answer: Message) -> Message:
        return answer | {"online": self.client is not None, "epoch": self.epoch} if op == "ls" else answer

    def _stored(self, fresh: bool = False) -> "Archive":
        """Commands change runs with no daemon too, so a `fresh` look checks for that."""
        from smartpong.store.archive import Archive
        from smartpong.store.runs import stamps

        if fresh and (found := stamps(self.home)) != self.stamps:
            self._switch(None)
            self.stamps = found
        if self.archive is None:
            self.archive = Archive(self.home)
            # A daemon on another host that shares the home may really be running them.
            if not self.home.other_hosts():
                self.archive.mark_interrupted()
        return self.archive

    def _alone(self, op: str, arguments: dict[str, Any]) -> Message:
        if op == "hello":
            return {"protocol": PROTOCOL}
        if op in STORED:
            return json.loads(encode(getattr(self._stored(fresh=op == "ls"), op)(**arguments)))
        if op == "status":
            raise NoDaemon("No daemon is running.")
        if op in STARTERS or not self.home.path.exists():  # a slip must not start a daemon, or make a home
            self._stored().select(arguments.get("runs") or [arguments["run"]])
        if op in STARTERS:
            self._switch(launch(self.home)[0])
            return self.request(op, **arguments)

        from smartpong.service.daemon import answer_alone

        answer = answer_alone(self.home, {"op": op, **arguments})
        if not answer.pop("ok"):
            raise SmartPongError(answer["error"])
        self._switch(None)
        return answer
