"""The environment of whoever sent the request in hand, which a user's code runs in."""

import contextlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

Variables = dict[str, str]

_current: ContextVar[Variables | None] = ContextVar("caller", default=None)


def of_this_process() -> Variables:
    """Its PYTHONPATH has all that this process has added to Python's own path."""
    own = [*site.getsitepackages(), site.getusersitepackages(), *map(sysconfig.get_path, ("stdlib", "scripts"))]
    added = []
    for entry in sys.path:
        path = Path(entry).absolute()
        if path.is_dir() and not any(map(path.is_relative_to, own)):
            added.append(str(path))
    return dict(os.environ, PYTHONPATH=os.pathsep.join(dict.fromkeys(added)))


def variables() -> Variables:
    return _current.get() or of_this_process()


@contextlib.contextmanager
def acting_for(caller: Variables | None) -> Iterator[None]:
    token = _current.set(caller)
    try:
        yield
    finally:
        _current.reset(token)
