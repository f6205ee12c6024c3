"""Errors that users are meant to read."""

import contextlib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches


class SmartPongError(Exception):
    """A fault that the user can mend. The text names the cause and the way out."""


def unknown(what: str, given: str, choices: Iterable[str], *, listed_by: str = "") -> SmartPongError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(given.lower()[:200].replace("learning_rate", "lr"), by_lower, n=1, cutoff=0.55)
    parts = [f"There is no {what} {given[:200]!r}."]
    if nearest:
        parts.append(f"Did you mean {by_lower[nearest[0]]!r}?")
    if listed_by:
        parts.append(f"`{listed_by}` lists them.")
    elif by_lower:
        parts.append(f"The choices are {', '.join(by_lower.values())}.")
    return SmartPongError(" ".join(parts))


class DiskError(SmartPongError):
    """The home cannot be written. Nothing that was stored is harmed."""

    @classmethod
    def of(cls, home: object, error: OSError) -> "DiskError":
        return cls(f"The disk of {home} cannot be written: {error.strerror or error}.")


class DamagedFile(SmartPongError):
    pass


class NoDaemon(SmartPongError):
    pass


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of a package that only some users install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SmartPongError(
            f"This needs {error.name}. Install SmartPong with its {extra} extra: in a clone, pip install '.[{extra}]'"
        ) from None
