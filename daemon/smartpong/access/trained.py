"""A stored checkpoint, made ready to act: for `eval`, `record`, `export`, `play` and `load_policy`."""

import contextlib
import logging
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.logs import printing_to
from smartpong.core.text import first_line
from smartpong.core.trust import python_path
from smartpong.core.user_code import explain_error, look_in
from smartpong.store import checkpoints, run_code
from smartpong.store.archive import Archive
from smartpong.store.checkpoints import Checkpoint
from smartpong.store.runs import Run

log = logging.getLogger("smartpong")


class Trained(NamedTuple):
    config: RunConfig  # with its live parameters as they were at the checkpoint
    checkpoint: Checkpoint


def _check_not_shadowed(run: Run, folder: Path) -> None:
    """A Python session may have imported another folder's module of the same name."""
    for name in run.settings.user_modules:
        own = folder / f"{name.replace('.', '/')}.py"
        imported = getattr(sys.modules.get(name), "__file__", None)
        if imported and own.exists() and Path(imported).resolve() != own.resolve():
            raise SmartPongError(f"This run needs {own}, and Python has imported {imported}. Restart Python.")


def load_trained(
    archive: Archive, run: Run, step: int | None, best: bool, *, trust: bool, unused: Collection[str] = ()
) -> Trained:
    """The run's own modules can be imported afterwards, if the user has named them or passes `trust`.

    `unused` are the references that will not be imported.
    """
    if set(run.settings.references) - set(unused):
        events = archive.events(run)
        if trust:
            run_code.grant_trust(run, events, Path.cwd())
        folder = run_code.trusted_folder(run, "add --trust, or in Python trust=True")
        _check_not_shadowed(run, folder)
        for place in (*python_path(run.run_id, run.group), str(folder)):
            look_in(place)
        if warning := run_code.change_warning(run_code.changed_files(run, events, folder)):
            log.warning(warning)
    checkpoint = checkpoints.fetch(archive.home, run.run_id, step, best=best)
    return Trained(archive.timeline(run).config_at(checkpoint.progress.step), checkpoint)


@contextlib.contextmanager
def running_code_of(run: Run, home: Home, folder: Path | None = None) -> Iterator[None]:
    """For commands. It runs in `folder`, or else where the run's modules are, and prints to the run's log.

    An error in a user's file is said as its line, without a traceback.
    """
    del sys.argv[1:]  # a game may parse them
    with contextlib.ExitStack() as stack:
        folder = folder or (run_code.code_folder(run) if run.settings.references else None)
        if folder and folder.is_dir():
            stack.enter_context(contextlib.chdir(folder))
        try:
            home.make(home.run_log(run.run_id).parent)
            stack.enter_context(printing_to(home.run_log(run.run_id)))
        except OSError:  # the home may be someone else's
            stack.enter_context(printing_to(Path(os.devnull)))
        try:
            yield
        except (SmartPongError, OSError):
            raise
        except Exception as error:
            if explanation := explain_error(error):
                raise SmartPongError(explanation) from None
            if run.settings.references:
                raise SmartPongError(f"The run's code raised {first_line(error)}.") from None
            raise
