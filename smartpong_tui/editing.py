"""Edits as the dashboard makes them: checked as they are typed, nudged, and undone."""

from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import compact
from smartpong.protocol.wire import Message

NUDGE = 1.25


def fault(shown: Message, key: str, text: str) -> str:
    """Why the daemon would refuse this value, or nothing."""
    from smartpong.config.edits import changed
    from smartpong.config.run import build

    try:
        changed(build(shown["config"]), {key: text})
    except SmartPongError as error:
        return str(error).removeprefix(f"{key} = ")
    return ""


def _nudged_number(parameter: Message, now: float, direction: int) -> float:
    """A quarter more or less. Near 1, as gamma and lambda are, a quarter of the way that is left."""
    (low, high), (usual_low, usual_high) = parameter["limits"], parameter["typical_limits"] or (0, 1)
    if high == 1 and usual_low >= 0.5 and now >= 0.5:
        return round(1 - (1 - now or 0.01) * NUDGE**-direction, 5) if now < 1 or direction < 0 else now
    value = now * NUDGE**direction if now else (usual_low or usual_high / 100) * (direction > 0)
    return float(f"{max(low, min(high, value)):.3g}")


def nudged(parameter: Message, step: int, direction: int) -> object:
    """A schedule keeps its shape, and goes on from the nudged value."""
    rest = undone(parameter, step)
    number = _nudged_number(parameter, parameter["now"], direction)
    return rest | {"start": number} if isinstance(rest, dict) else number


def brief(value: object) -> str:
    """A stored value, for a message."""
    if isinstance(value, dict):
        return f"{brief(value['start'])}..{brief(value['end']) if 'end' in value else ''}"
    return compact(value, 5) if isinstance(value, int | float) else str(value)


def undone(parameter: Message, step: int) -> object:
    """The value that goes on from `step` as `parameter` would have, had it not been edited."""
    from smartpong.config.schedules import continued, dump_schedule, parse_schedule

    begin, end, schedule = parameter["segment"]
    return dump_schedule(continued(parse_schedule(schedule), max(0, step - begin), end - begin))
