"""Users' text on its way to a terminal, and from a command line."""

import shlex
from collections.abc import Iterable

from smartpong.core.errors import SmartPongError


def plain(text: str) -> str:
    """Without the control characters that a terminal would obey. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c == "\t" else "?" for c in text)


def words_of(text: str) -> list[str]:
    """As a shell splits it."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SmartPongError(f"{error}.") from None


def split_assignments(words: Iterable[str]) -> dict[str, str]:
    assignments: dict[str, str] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or not key:
            raise SmartPongError(f"{word!r} is not KEY=VALUE. Write it without spaces, such as lr=1e-3.")
        if key in assignments:
            raise SmartPongError(f"{key} is given twice. Write a schedule as lr=1e-2..0, or quote its braces.")
        assignments[key] = value
    return assignments


def first_line(error: BaseException) -> str:
    """An error's type and the start of its message, to go inside a sentence."""
    message = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return f"{type(error).__name__}: {message}"
