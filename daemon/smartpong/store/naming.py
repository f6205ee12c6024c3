"""Which runs a user's word stands for. Every command and request resolves its RUN here."""

from collections.abc import Iterable, Mapping

from smartpong.core.errors import SmartPongError, unknown
from smartpong.store.runs import Run


def too_many(word: str, runs: list[Run]) -> SmartPongError:
    ids = ", ".join(f"{run.run_id} (seed {run.seed}, {run.status})" for run in runs[-8:])
    return SmartPongError(f"{word!r} fits {len(runs)} runs. Give an id: {ids}.")


def matches(runs: Mapping[str, Run], word: str) -> list[Run]:
    """The run with this id; or all with this name, group or sweep's name; or the one whose id starts so."""
    if word in runs:
        return [runs[word]]
    if named := [run for run in runs.values() if word in (run.name, run.group, run.sweep)]:
        return named
    started = [run for run_id, run in runs.items() if word and run_id.startswith(word.lower())]
    if len(started) > 1:
        raise too_many(word, started)
    if not started:
        raise unknown("run", word, [*runs, *(run.name for run in runs.values())], listed_by="smartpong ls")
    return started


def select(runs: Mapping[str, Run], words: Iterable[str]) -> list[Run]:
    chosen = {}
    for word in words:
        for run in matches(runs, word):
            chosen[run.run_id] = run
    return list(chosen.values())


def find(runs: Mapping[str, Run], word: str) -> Run:
    """For what can be done to only one run."""
    found = matches(runs, word)
    if len(found) > 1:
        raise too_many(word, found)
    return found[0]
