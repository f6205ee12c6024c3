"""How a parameter is declared: once, with its type, range and help."""

import math
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetCoreSchemaHandler
from pydantic_core import core_schema

from smartpong.core.numbers import compact, parse_count


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def idle_keys(self) -> set[str]:
        """The parameters that have no effect, given the others."""
        return set()


def is_empty(value: object) -> bool:
    """For the fields that only runs with a user's code have, and that other runs' stored configs leave out."""
    return not value


def parse_number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        raise ValueError("must be a number, such as 0.99 or 1e-3") from None
    if not math.isfinite(number):
        raise ValueError("must be a finite number")
    return number


def parse_inline(value: object) -> object:
    """Reads a TOML array or table that was typed as text. Anything else is left as it is."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        # People type .5, which TOML wants as 0.5.
        return tomllib.loads("value = " + re.sub(r"(?<=[=,\[\s-])\.(?=\d)", "0.", value.strip()))["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise ValueError("is not a TOML array or table, such as [64, 64] or {start = 1, end = 0}") from None


def parse_list(value: object) -> object:
    value = parse_inline(value)
    if isinstance(value, str):
        return value.split(",") if value.strip() else []
    return [value] if isinstance(value, int | float) else value


Count = Annotated[int, BeforeValidator(parse_count)]
Number = Annotated[float, BeforeValidator(parse_number)]
Counts = Annotated[tuple[Count, ...], BeforeValidator(parse_list)]


def numbers_in(value: object) -> Iterator[float]:
    """The numbers that a range applies to: the value itself, the items of a list, or the ends of a schedule."""
    if isinstance(value, int | float):
        yield value
    elif isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    else:
        yield from getattr(value, "extremes", ())


def _bound(number: float) -> str:
    return compact(number) if number % 1000 == 0 else f"{number:.10g}"


@dataclass(frozen=True)
class Param:
    """Goes in a field's `Annotated`. Validation, `smartpong params`, the dashboard and the reference page read it."""

    help: str
    low: float | None = None
    high: float | None = None
    typical: tuple[float, float] | None = None
    open_low: bool = False
    open_high: bool = False
    live: bool = False
    forms: str = ""  # what a text may be

    @property
    def range(self) -> str:
        if self.low is None and self.high is None:
            return self.forms
        low = "(-inf" if self.low is None else ("(" if self.open_low else "[") + _bound(self.low)
        high = "inf)" if self.high is None else _bound(self.high) + (")" if self.open_high else "]")
        return f"{low}, {high}"

    def check(self, value: object) -> object:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        for number in numbers_in(value):
            too_low = number <= low if self.open_low else number < low
            too_high = number >= high if self.open_high else number > high
            if too_low or too_high:
                usual = f"; typical values are {self.typical[0]:g} to {self.typical[1]:g}" if self.typical else ""
                raise ValueError(f"must be in {self.range}{usual}")
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        schema = handler(source)
        if get_origin(source) is Literal:
            spellings = {str(choice).lower(): choice for choice in get_args(source)}
            schema = core_schema.no_info_before_validator_function(
                lambda value: spellings.get(str(value).strip().lower(), value), schema
            )
        return core_schema.no_info_after_validator_function(self.check, schema)
