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
        """Newer values replace those that it has, and the others stay."""
        if variables is not None:
            self.known[subject] = self.variables(subject, newer=variables)
            trust.remember_python_path(subject, _folders(self.known[subject]))

    def has(self, run: Run) -> bool:
        return run.run_id in self.known or run.group in self.known

    def variables(self, *subjects: str | None, newer: Variables | None = None) -> Variables:
        """`newer` wins, then the first subject. If nothing is known, they are the daemon's own."""
        variables = dict(newer or {})
        for subject in filter(None, subjects):
            variables = self.known.get(subject, {}) | variables
        variables = variables or dict(os.environ)
        folders = [*trust.python_path(*subjects), *_folders(variables)]
        return variables | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(folders))}

    def forget(self, subject: str) -> None:
        self.known.pop(subject, None)
        trust.remember_python_path(subject, [])
