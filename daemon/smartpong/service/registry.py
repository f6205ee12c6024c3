"""The supervisor's writes: runs' rows and their events. Each is on disk before memory shows it."""

import dataclasses
import functools
import json
import platform
from importlib.metadata import version
from typing import Any

from smartpong.config.run import RunConfig
from smartpong.store.archive import Archive
from smartpong.store.parts import set_aside
from smartpong.store.runs import Event, Run, add_events, delete_run, new_id, save_run


@functools.cache
def versions() -> dict[str, Any]:
    found = {f"{name}_version": version(name) for name in ("smartpong", "torch")}
    return found | {"python_version": platform.python_version()}


def new_run(config: RunConfig, request: dict[str, Any], on_gpu: bool, **fields: Any) -> Run:
    return Run(
        run_id=new_id(),
        name=config.name,
        game=config.game.id,
        agent=config.agent.id,
        seed=config.seed,
        device="cuda" if on_gpu else "cpu",
        config=json.dumps(config.table()),
        request=json.dumps(request),
        steps=fields.pop("steps", config.steps),
        **versions() | fields,
    )


class RunRegistry(Archive):
    def add(self, run: Run) -> None:
        save_run(self.home, run)
        self.runs[run.run_id] = run
        self.touch(run.run_id)

    def update(self, run: Run, **changes: Any) -> None:
        save_run(self.home, dataclasses.replace(run, **changes))
        self.assume(run, **changes)

    def assume(self, run: Run, **changes: Any) -> None:
        """Changes the row in memory only. The next `update` stores it."""
        vars(run).update(changes)
        self.touch(run.run_id)

    def record(self, run: Run, *events: Event) -> None:
        known = self.events(run)
        add_events(self.home, run.run_id, events)
        known.extend(events)
        self.touch(run.run_id)

    def note(self, run: Run, kind: str, value: str | None = None) -> None:
        self.record(run, Event(step=run.step, kind=kind, value=value, made_at=run.step))

    def take_damaged_events(self, run: Run) -> str:
        """Sets aside the run's unreadable events, and names them."""
        self.events(run)
        paths = self.damaged_events.pop(run.run_id, [])
        for path in paths:
            set_aside(self.home, path)
        return ", ".join(map(str, paths))

    def remove(self, run: Run) -> None:
        delete_run(self.home, run.run_id)
        self.forget(run.run_id)
