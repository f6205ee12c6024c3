"""Edits as the dashboard makes them: checked as they are typed, nudged, and undone."""

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.protocol.answers import ParameterRow, RunDetails

NUDGE = 1.25


def fault(shown: RunDetails, key: str, text: str) -> str:
    """Why the daemon would refuse this value, or nothing."""
    from smartpong.config.edits import changed
    from smartpong.config.run import build

    try:
        changed(build(shown["config"]), {key: text})
    except SmartPongError as error:
        return str(error).removeprefix(f"{key} = ")
    return ""


def _nudged_number(parameter: ParameterRow, now: float, direction: int) -> float:
    """A quarter more or less. Near 1, as gamma and lambda are, a quarter of the way that is left."""
    low, high = parameter["limits"]
    usual_low, usual_high = parameter["typical_limits"] or (0, 1)
    if high == 1 and usual_low >= 0.5 and now >= 0.5:
        return round(1 - (1 - now or 0.01) * NUDGE**-direction, 5) if now < 1 or direction < 0 else now
    if now:
        value = now + abs(now) * (NUDGE**direction - 1)
    elif direction > 0:
        value = usual_low or usual_high / 100
    else:
        value = 0
    if low is not None:
        value = max(low, value)
    if high is not None:
        value = min(high, value)
    return float(f"{value:.3g}")


def nudged(parameter: ParameterRow, step: int, direction: int) -> object:
    """A schedule keeps its shape, and goes on from the nudged value."""
    rest = undone(parameter, step)
    number = _nudged_number(parameter, parameter["now"] or 0, direction)
    return rest | {"start": number} if isinstance(rest, dict) else number


def brief(value: object) -> str:
    """A stored value, for a message."""
    if isinstance(value, dict):
        return f"{brief(value['start'])}..{brief(value['end']) if 'end' in value else ''}"
    return compact(value, 5) if isinstance(value, int | float) else str(value)


def undone(parameter: ParameterRow, step: int) -> object:
    """The value that goes on from `step` as `parameter` would have, had it not been edited."""
    from smartpong.config.schedules import continued, dump_schedule, parse_schedule

    assert parameter["segment"]
    begin, end, schedule = parameter["segment"]
    return dump_schedule(continued(parse_schedule(schedule), max(0, step - begin), end - begin))
