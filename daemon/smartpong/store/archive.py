"""Answers to questions about runs. The daemon serves them, and with no daemon they are asked here directly."""

import json
import logging
import os
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from smartpong.config.params import as_text, run_parameters
from smartpong.config.registry import game_label
from smartpong.config.schedules import dump_schedule
from smartpong.config.timeline import Timeline
from smartpong.core.errors import DamagedFile, SmartPongError, unknown
from smartpong.core.home import Home
from smartpong.core.scene import Frame
from smartpong.core.status import Status
from smartpong.store import checkpoints, parts
from smartpong.store.curves import AXES, Curves, Row, thin
from smartpong.store.runs import Event, Run, as_edits, load_events, load_runs, standing_edits

CACHED_RUNS = 64
LOG_BYTES = 16_000
LISTED = (
    "run_id",
    "name",
    "game",
    "agent",
    "seed",
    "status",
    "step",
    "steps",
    "seconds",
    "score",
    "device",
    "group",
    "parent",
    "fork_step",
    "error",
)

Answer = dict[str, Any]
log = logging.getLogger("smartpong")


@dataclass
class Activity:
    """What is known of a run only while a worker has it."""

    pid: int | None
    phase: str = "starting"
    steps_per_s: float | None = None
    pace: float = 0
    estimate: float | None = None
    tail: list[Row] = field(default_factory=list)  # metrics that are not committed yet


def tail_of(path: Path, size: int = LOG_BYTES) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""


class Archive:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.runs = {run.run_id: run for run in load_runs(home, log.warning)}
        self.activity: dict[str, Activity] = {}
        self.version = 1
        self.changed: dict[str, int] = dict.fromkeys(self.runs, 1)  # also of runs that were removed
        self.damaged_events: dict[str, list[Path]] = {}
        self._events: dict[str, list[Event]] = {}
        self._curves: OrderedDict[str, Curves] = OrderedDict()

    def touch(self, run_id: str) -> None:
        self.version += 1
        self.changed[run_id] = self.version

    def forget(self, run_id: str) -> None:
        for known in (self.runs, self._events, self._curves):
            known.pop(run_id, None)
        self.touch(run_id)

    def mark_interrupted(self) -> list[Run]:
        """For when no daemon has the runs: those stored as running are not, and stand at their last checkpoint."""
        orphans = [run for run in self.runs.values() if run.status == Status.RUNNING]
        for run in orphans:
            run.status, run.step = Status.INTERRUPTED, max(checkpoints.paths(self.home, run.run_id), default=0)
        return orphans

    def find(self, given: str) -> Run:
        """The run with this id, this name, or an id that starts so."""
        if given in self.runs:
            return self.runs[given]
        matches = [run for run in self.runs.values() if run.name == given]
        matches = matches or [run for run_id, run in self.runs.items() if given and run_id.startswith(given.lower())]
        if len(matches) > 1:
            ids = ", ".join(f"{run.run_id} (seed {run.seed}, {run.status})" for run in matches[-8:])
            raise SmartPongError(f"{given!r} fits {len(matches)} runs. Give an id: {ids}.")
        if not matches:
            raise unknown(
                "run", given, [*self.runs, *(run.name for run in self.runs.values())], listed_by="smartpong ls"
            )
        return matches[0]

    def select(self, given: Iterable[str]) -> list[Run]:
        """Like `find` for each, except that a name, a group's id or a sweep's name stands for all runs that have it."""
        chosen: dict[str, Run] = {}
        for word in given:
            sharing = [run for run in self.runs.values() if word in (run.name, run.group, run.trial["sweep"])]
            chosen |= {run.run_id: run for run in sharing or [self.find(word)]}
        return list(chosen.values())

    def _lose_events(self, path: Path) -> None:
        log.warning("%s is damaged. Its events are left out.", path)
        self.damaged_events.setdefault(path.parent.name, []).append(path)

    def events(self, run: Run) -> list[Event]:
        if run.run_id not in self._events:
            self._events[run.run_id] = load_events(self.home, run.run_id, self._lose_events)
        return self._events[run.run_id]

    def timeline(self, run: Run) -> Timeline:
        return Timeline(run.settings, as_edits(self.events(run)))

    def summary(self, run: Run) -> Answer:
        row = (
            {name: getattr(run, name) for name in LISTED}
            | {"game_label": game_label(run.game), "recipe": run.recipe}
            | run.trial
        )
        if activity := self.activity.get(run.run_id):
            return row | {name: value for name, value in vars(activity).items() if name != "tail"}
        speed = run.step / run.seconds if run.seconds else None
        waiting = run.status in (Status.QUEUED, Status.PAUSED, Status.INTERRUPTED)
        pace = self.timeline(run).at(run.step)["pace"] if waiting else None
        return row | {"pid": None, "phase": None, "steps_per_s": speed, "pace": pace, "estimate": None}

    def ls(self, since: int = 0) -> Answer:
        """The runs that changed after version `since`, oldest first."""
        changed = [run_id for run_id, version in self.changed.items() if version > since]
        return {
            "version": self.version,
            "runs": [self.summary(self.runs[run_id]) for run_id in changed if run_id in self.runs],
            "removed": [run_id for run_id in changed if since and run_id not in self.runs],
        }

    def show(self, run: str) -> Answer:
        found = self.find(run)
        config, timeline, events = found.settings, self.timeline(found), self.events(found)
        # An edit counts as made from when it is accepted, though the run may not have reported its step yet.
        step = max([found.step, *(edit.made_at for edit in standing_edits(events))])
        current, parameters = timeline.at(step), []
        for parameter in run_parameters(type(config.game), type(config.agent)):
            key, segment = parameter.key, None
            if parameter.live:
                begin, end, schedule = timeline.segment(key, step)
                segment = begin, end, dump_schedule(schedule)
            state = {"value": as_text(timeline.setting(key, step)), "now": current.get(key), "segment": segment}
            parameters.append(parameter._asdict() | state)
        return self.summary(found) | {
            "config": json.loads(found.config),
            "parameters": parameters,
            "events": [asdict(event) | {"time": event.time.isoformat()} for event in events[-200:]],
            "checkpoints": list(checkpoints.paths(self.home, found.run_id)),
        }

    def history(
        self,
        run: str,
        names: Sequence[str] = (),
        width: int = 200,
        axis: str = "steps",
        span: tuple[float, float] | None = None,
    ) -> Answer:
        """Curves as (x, y) lists of at most about 2 * `width` points, and the edits' places on the same axis."""
        found = self.find(run)
        curves = self._curves.pop(found.run_id, None) or Curves(self.home, found.run_id, log.warning)
        self._curves[found.run_id] = curves
        if len(self._curves) > CACHED_RUNS:
            self._curves.popitem(last=False)
        curves.refresh()
        tail = self.activity[found.run_id].tail if found.run_id in self.activity else []
        column, known, series = AXES.index(axis), curves.names(tail), {}
        for name in [name for name in names or known if name in known]:
            points = curves.points(name, tail)
            if span:
                first, last = np.searchsorted(points[:, column], span)
                points = points[max(0, first - 1) : last + 1]
            series[name] = thin(points, width, column)[:, [column, -1]].T.tolist()
        clock = curves.points("episodes", tail)
        marks = [(edit.step, str(edit.key)) for edit in standing_edits(self.events(found))[-200:]]
        marks += [(found.fork_step, "fork")] if found.fork_step is not None else []
        placed = [
            (step if axis == "steps" else float(np.interp(step, clock[:, 0], clock[:, column])), label)
            for step, label in marks
            if len(clock) and (found.fork_step or 0) <= step <= clock[-1, 0]
        ]
        return {"names": known, "series": series, "marks": placed, "levels": found.settings.game.levels}

    def replay(self, run: str, step: int | None = None) -> Answer:
        """The kept game nearest to `step`, or the latest."""
        found = self.find(run)
        kept = self._kept(found)
        for chosen in sorted(kept, key=lambda at: -at if step is None else abs(at - step)):
            try:
                rows = parts.read(kept[chosen], list(Frame._fields))[0].to_pylist()
                return self.playback(found, [Frame(**row) for row in rows], chosen)
            except DamagedFile as error:
                log.warning("%s The nearest replay is shown.", error)
        return self.playback(found, [], None)

    def _kept(self, run: Run) -> dict[int, Path]:
        """The replays by step. The part at step 0 holds no play."""
        return {step: path for step, path in parts.numbered(self.home.folder("replays", run.run_id)).items() if step}

    def playback(self, run: Run, frames: list[Frame], step: int | None) -> Answer:
        """`step` is None for live play."""
        game = run.settings.game
        return {
            "step": step,
            "kept": list(self._kept(run)),
            "frames": frames,
            "speed": game.steps_per_second,
            "actions": game.action_names,
            "outputs": run.settings.agent.outputs,
            "game_label": game_label(run.game),
        }

    def log(self, run: str) -> Answer:
        return {"text": tail_of(self.home.run_log(self.find(run).run_id))}
