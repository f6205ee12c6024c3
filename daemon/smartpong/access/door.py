"""One way to ask about a home, whether or not its daemon is up."""

import json
import time
from typing import TYPE_CHECKING, Any, Protocol

from smartpong.access.launch import connect, launch, submit
from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.client import Client
from smartpong.protocol.wire import PROTOCOL, Message, encode

if TYPE_CHECKING:
    from smartpong.store.archive import Archive

STORED = ("ls", "show", "history", "replay", "log")  # answered from the files
STARTERS = ("resume", "fork")  # these are for training, so they start a daemon


class Source(Protocol):
    def request(self, op: str, **arguments: Any) -> Message: ...


class Door:
    """`ls` also says whether the daemon is `online`, and gives an `epoch` that changes when `since` means nothing."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.client: Client | None = None
        self.archive: Archive | None = None
        self.epoch = 0.0

    def request(self, op: str, **arguments: Any) -> Message:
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

    def _switch(self, client: Client | None) -> None:
        if self.client:
            self.client.close()
        self.client, self.archive, self.epoch = client, None, time.time()

    def _label(self, op: str, answer: Message) -> Message:
        return answer | {"online": self.client is not None, "epoch": self.epoch} if op == "ls" else answer

    def _stored(self) -> "Archive":
        from smartpong.store.archive import Archive

        if self.archive is None:
            self.archive = Archive(self.home)
            # A daemon on another host that shares the home may really be running them.
            if all(address == self.home.address for address in self.home.daemon.glob("*.json")):
                self.archive.mark_interrupted()
        return self.archive

    def _alone(self, op: str, arguments: dict[str, Any]) -> Message:
        if op == "hello":
            return {"protocol": PROTOCOL}
        if op in STORED:
            return json.loads(encode(getattr(self._stored(), op)(**arguments)))
        if op == "status":
            raise NoDaemon("No daemon is running.")
        if op == "train":
            flags = {name: arguments.pop(name) for name in ("paused", "once") if name in arguments}
            client, runs = submit(self.home, arguments, **flags)
            self._switch(client)
            return {"runs": runs}
        for run in arguments.get("runs") or [arguments["run"]]:
            self._stored().find(run)

        from smartpong.service.daemon import answer_alone

        answer = answer_alone(self.home, {"op": op, **arguments})
        if not answer.pop("ok"):
            raise SmartPongError(answer["error"])
        self._switch(launch(self.home)[0] if op in STARTERS else None)
        return answer
