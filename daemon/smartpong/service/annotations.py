"""A run's name, tags and note, which a user can change at any time."""

from typing import Any

from smartpong.config.run import MAX_NAME
from smartpong.core.errors import SmartPongError
from smartpong.protocol.requests import Annotate
from smartpong.store.runs import Run

MAX_TAGS = 20
MAX_NOTE = 2000


def _checked(what: str, text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_NAME or not text.strip().isprintable():
        raise SmartPongError(f"A {what} must be from 1 to {MAX_NAME} printable characters.")
    return text.strip()


def changes(run: Run, request: Annotate) -> dict[str, Any]:
    """To the run's row."""
    kept: dict[str, Any] = {}
    if request.tags is not None:
        kept["tags"] = list(dict.fromkeys(_checked("tag", tag) for tag in request.tags))
        if len(kept["tags"]) > MAX_TAGS:
            raise SmartPongError(f"A run has at most {MAX_TAGS} tags.")
    if request.note is not None:
        kept["note"] = request.note.strip()
        if len(kept["note"]) > MAX_NOTE:
            raise SmartPongError(f"A note has at most {MAX_NOTE:,} characters.")
    name = run.name if request.name is None else _checked("name", request.name)
    return {"name": name, "request": run.request_with(**kept)}
