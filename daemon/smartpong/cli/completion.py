"""What Tab offers in a shell."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from smartpong.access.home_client import HomeClient
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.requests import ListRuns


def _offer(words: Iterable[str], incomplete: str) -> list[str]:
    """Only plain words, since the shell puts them on the line unquoted."""
    return [word for word in words if word.startswith(incomplete) and re.fullmatch(r"[\w./][\w./-]*", word)]


def presets(incomplete: str) -> list[str]:
    from smartpong.config import sources

    return _offer(sources.presets(), incomplete)


def configs(incomplete: str) -> list[str]:
    folder = incomplete[: incomplete.rfind("/") + 1]
    return presets(incomplete) + _offer((folder + path.name for path in Path(folder).glob("*.toml")), incomplete)


def runs(incomplete: str) -> list[str]:
    """Ids, and the names that only one run has."""
    try:
        rows = HomeClient(Home()).ask(ListRuns())["runs"]
    except (SmartPongError, OSError):
        return []
    counts = Counter([row["name"] for row in rows] + [row["run_id"] for row in rows])
    return _offer((word for word, count in counts.items() if count == 1), incomplete)
