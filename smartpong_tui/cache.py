"""The one way in which widgets fetch and keep what they show of runs."""

from collections.abc import Sequence
from typing import NamedTuple

from smartpong.protocol.requests import RunRequest
from smartpong_tui.state import State


class Entry[A](NamedTuple):
    request: RunRequest[A]
    revision: int  # of the run, when it was asked
    answer: A


class Cache[A]:
    """The latest answer about each run that a widget shows."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.entries: dict[str, Entry[A]] = {}
        self.version = 0  # grows whenever an answer arrives

    def get(self, run_id: str | None) -> A | None:
        """It may be to an earlier request, until `update` has ended."""
        return self.entries[run_id].answer if run_id in self.entries else None

    def request_of(self, run_id: str) -> RunRequest[A] | None:
        return self.entries[run_id].request if run_id in self.entries else None

    def forget(self) -> None:
        self.entries = {}

    async def update(self, requests: Sequence[RunRequest[A]], again: bool = False) -> bool:
        """Asks where the request or the run has changed, and drops all other runs. Returns whether it asked."""
        before = self.version
        for request in requests:
            revision = self.state.revisions[request.run]
            entry = self.entries.get(request.run)
            if again or entry is None or (entry.request, entry.revision) != (request, revision):
                self.entries[request.run] = Entry(request, revision, await self.state.feed.ask(request))
                self.version += 1
        wanted = {request.run for request in requests}
        self.entries = {run_id: entry for run_id, entry in self.entries.items() if run_id in wanted}
        return self.version != before
