"""The live parameters over a run's life: a pure function of its config, its edits and the step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from smartpong.config.params import live_keys
from smartpong.config.run import RunConfig
from smartpong.config.schedules import Schedule, parse_schedule, value_at


class Edit(NamedTuple):
    """From `step` on, `key` has `value`. The key `steps` moves the run's end, and restarts its schedules."""

    step: int
    key: str
    value: Any


class Segment(NamedTuple):
    begin: int
    end: int  # of the run, as it was then
    schedule: Schedule


class Timeline:
    def __init__(self, config: RunConfig, edits: Sequence[Edit] = ()) -> None:
        """Of two edits at one step, the later in `edits` wins."""
        self.config = config
        self.steps = config.steps
        self.segments = {key: [Segment(0, self.steps, config.get(key))] for key in live_keys(config)}
        for edit in sorted(edits, key=lambda edit: edit.step):
            if edit.key == "steps":
                self.steps = edit.value
                for segments in self.segments.values():
                    segments.append(Segment(edit.step, self.steps, segments[-1].schedule))
            else:
                self.segments[edit.key].append(Segment(edit.step, self.steps, parse_schedule(edit.value)))

    def segment(self, key: str, step: int) -> Segment:
        return next(segment for segment in reversed(self.segments[key]) if segment.begin <= step)

    def setting(self, key: str, step: int) -> Any:
        """Any parameter as it is set at `step`. A schedule stays a schedule."""
        if key in self.segments:
            return self.segment(key, step).schedule
        return self.steps if key == "steps" else self.config.get(key)

    def at(self, step: int) -> dict[str, float]:
        values = {}
        for key in self.segments:
            begin, end, schedule = self.segment(key, step)
            values[key] = value_at(schedule, step - begin, end - begin)
        return values

    def config_at(self, step: int) -> RunConfig:
        """With the game's and the learner's live parameters held at their values at `step`."""
        values = self.at(step)
        sections = {}
        for name in ("game", "agent"):
            own = {key.removeprefix(f"{name}."): value for key, value in values.items() if key.startswith(f"{name}.")}
            sections[name] = getattr(self.config, name).model_copy(update=own)
        return self.config.model_copy(update=sections)
