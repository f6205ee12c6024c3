"""Numbers that change as a run goes on."""

from typing import Annotated, Self

from pydantic import PlainSerializer, PlainValidator, ValidationError, model_validator

from smartpong.config.base import Count, Model, Number, parse_inline, parse_number

FORMS = "a schedule is 1e-2..0, {start, end}, {start, end, fraction}, {start, end, steps} or {start, decrease}"


class Linear(Model):
    """From `start` to `end`, over the steps that are left, a `fraction` of them, or a number of `steps`."""

    start: Number
    end: Number
    fraction: Number | None = None
    steps: Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fraction is not None and self.steps is not None:
            raise ValueError("takes fraction or steps, not both")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise ValueError("needs a fraction in (0, 1]")
        if self.steps is not None and self.steps < 1:
            raise ValueError("needs at least 1 step")
        return self

    @property
    def extremes(self) -> tuple[float, ...]:
        return self.start, self.end

    def length(self, span: int) -> float:
        return max(1.0, self.steps or span * (self.fraction or 1))

    def at(self, elapsed: int, span: int) -> float:
        progress = min(1.0, elapsed / self.length(span))
        return self.start * (1 - progress) + self.end * progress


class InverseTime(Model):
    """`start / (1 + t * decrease)`, with t in agent steps."""

    start: Number
    decrease: Number = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 <= self.decrease <= 1:
            raise ValueError("needs a decrease in [0, 1], typically up to 1e-3")
        return self

    @property
    def extremes(self) -> tuple[float, ...]:
        return (self.start,)

    def at(self, elapsed: int, span: int) -> float:
        return self.start / (1 + elapsed * self.decrease)


Schedule = float | Linear | InverseTime


def parse_schedule(value: object) -> Schedule:
    value = parse_inline(value)
    if isinstance(value, Linear | InverseTime):
        return value
    if isinstance(value, str) and ".." in value:
        if "..." in value:
            raise ValueError(f"has three dots in a row; {FORMS}")
        value = dict(zip(("start", "end"), value.split("..", 1), strict=True))
    if not isinstance(value, dict):
        return parse_number(value)
    try:
        return Linear.model_validate(value) if "end" in value else InverseTime.model_validate(value)
    except ValidationError as error:
        raise ValueError(error.errors()[0].get("ctx", {}).get("error", f"is no schedule: {FORMS}")) from None


def dump_schedule(value: Schedule) -> float | dict[str, float]:
    return value.model_dump(exclude_none=True) if isinstance(value, Model) else value


def value_at(schedule: Schedule, elapsed: int, span: int) -> float:
    """The value `elapsed` steps after the schedule began, when the run then had `span` steps left."""
    return schedule.at(elapsed, span) if isinstance(schedule, Model) else schedule


def continued(schedule: Schedule, elapsed: int, span: int) -> Schedule:
    """The schedule that, begun `elapsed` steps into this one, gives the same values from there on."""
    now = value_at(schedule, elapsed, span)
    if isinstance(schedule, InverseTime):
        return InverseTime(start=now, decrease=schedule.decrease / (1 + elapsed * schedule.decrease))
    if isinstance(schedule, Linear) and (left := round(schedule.length(span)) - elapsed) > 0:
        return Linear(start=now, end=schedule.end, steps=None if left == span - elapsed else left)
    return now


Scheduled = Annotated[Schedule, PlainValidator(parse_schedule), PlainSerializer(dump_schedule)]
