"""A stored checkpoint, made ready to act: for `eval`, `record`, `export`, `play` and `load_policy`."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from smartpong.config.run import RunConfig
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import explain_error, is_reference, look_in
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
    archive: Archive, run: Run, step: int | None, best: bool, *, trust: bool, needs_game: bool = True
) -> Trained:
    """The run's own modules can be imported afterwards, if the user has named them or passes `trust`."""
    config = run.settings
    if any(map(is_reference, config.agent.classes)) or (needs_game and config.references):
        events = archive.events(run)
        if trust:
            run_code.grant_trust(run, events, Path.cwd())
        folder = run_code.trusted_folder(run, "add --trust, or in Python trust=True")
        _check_not_shadowed(run, folder)
        look_in(folder)
        if warning := run_code.change_warning(run_code.changed_files(run, events, folder)):
            log.warning(warning)
    checkpoint = checkpoints.fetch(archive.home, run.run_id, step, best=best)
    return Trained(archive.timeline(run).config_at(checkpoint.progress.step), checkpoint)


@contextlib.contextmanager
def explaining_user_errors() -> Iterator[None]:
    """For commands: an error in a user's file is said as its line, without a traceback."""
    try:
        yield
    except SmartPongError:
        raise
    except Exception as error:
        if explanation := explain_error(error):
            raise SmartPongError(explanation) from None
        raise
