"""Parameter values as text."""

import json

from smartpong.config.base import Model
from smartpong.config.schedules import Linear
from smartpong.core.numbers import compact


def brief_text(value: object) -> str:
    """A value, or a stored one, in few characters. Not every schedule can be typed back so."""
    if isinstance(value, Model):
        value = value.model_dump(exclude_none=True)
    if isinstance(value, list | tuple) and value and all(isinstance(item, int) for item in value):
        return ",".join(map(str, value))
    if not (isinstance(value, dict) and isinstance(value.get("start"), int | float)):
        return as_text(value)
    start = compact(value["start"], 4)
    if "end" not in value:
        return f"{start}/(1+{compact(value.get('decrease', 0))}t)"
    ends = f"{start}..{compact(value['end'], 4)}"
    if "fraction" in value:
        return f"{ends} in {compact(100 * value['fraction'])}%"
    return f"{ends} in {compact(value['steps'])}" if "steps" in value else ends


def as_text(value: object) -> str:
    """A value as it can be typed back."""
    if value is None:
        return "own"
    if isinstance(value, Linear) and value.fraction is None and value.steps is None:
        return f"{as_text(value.start)}..{as_text(value.end)}"
    if isinstance(value, Model):
        value = value.model_dump(exclude_none=True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {as_text(item)}" for name, item in value.items()) + "}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        if value >= 10_000 and float(f"{value:.3g}") == value:
            return compact(value)
        return f"{value:.7g}" if isinstance(value, float) and value < 1 else f"{value:.15g}"
    return value if isinstance(value, str) else json.dumps(value)
