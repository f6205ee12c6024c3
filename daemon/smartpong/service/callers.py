"""The environment that each run of a user's code was queued in."""

import os

from smartpong.core import trust
from smartpong.core.caller import Variables
from smartpong.store.runs import Run


def _folders(variables: Variables) -> list[str]:
    return list(filter(None, variables.get("PYTHONPATH", "").split(os.pathsep)))


class Callers:
    """By the id of a run or a sweep. Variables may hold secrets, so only the Python path is written to disk."""

    def __init__(self) -> None:
        self.known: dict[str, Variables] = {}

    def remember(self, subject: str, variables: Variables | None) -> None:
        if variables is not None:
            self.known[subject] = variables
            folders = [*_folders(variables), *trust.python_path(subject)]
            trust.remember_python_path(subject, list(dict.fromkeys(folders)))

    def has(self, run: Run) -> bool:
        return run.run_id in self.known or run.group in self.known

    def variables(self, *subjects: str | None, newer: Variables | None = None) -> Variables:
        """Of the first subject that is known, under `newer`. If nothing is known, they are the daemon's own."""
        known = next((self.known[subject] for subject in subjects if subject in self.known), {})
        variables = (known | (newer or {})) or dict(os.environ)
        folders = [*trust.python_path(*subjects), *_folders(variables)]
        return variables | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(folders))}

    def forget(self, subject: str) -> None:
        self.known.pop(subject, None)
        trust.remember_python_path(subject, [])
