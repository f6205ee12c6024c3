"""A sweep's file: a config, or a list of them, with a [sweep] table that says what to vary."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from smartpong.config import sources
from smartpong.config.base import Count, Counts, Model, Number, Param
from smartpong.config.files import read_toml
from smartpong.config.run import MAX_NAME, Table, validate
from smartpong.config.seeds import parse_seeds
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import REFERENCE, module_of

MAX_TRIALS = 10_000


class Interval(Model):
    low: Number
    high: Number
    log: bool = False
    whole: bool = False
    end: Number | None = None  # makes the drawn value the start of a linear schedule

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("needs low below high, and with log, above 0")
        return self

    def setting(self, drawn: float) -> JsonValue:
        number = round(drawn) if self.whole else min(self.high, max(self.low, float(f"{drawn:.3g}")))
        return number if self.end is None else f"{number}..{self.end:g}"


def _flatten(table: Any, prefix: str = "") -> Any:
    """TOML reads the key agent.lr as a table in a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = key in sources.SECTIONS and isinstance(value, dict)
        flat |= _flatten(value, f"{key}.") if nested else {prefix + key: value}
    return flat


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key != "device":  # cuda:0
                yield from _texts_in(item)


Choices = Annotated[list[JsonValue], Field(min_length=1)]


class Space(Model):
    """The [sweep] table."""

    seeds: Annotated[Counts, Field(min_length=1, max_length=100), Param("", 0, 2**31 - 1)] = (1,)
    grid: Annotated[dict[str, Choices], BeforeValidator(_flatten)] = {}
    search: Annotated[dict[str, Interval | Choices], BeforeValidator(_flatten)] = {}
    trials: Annotated[Count | None, Param("", 1, MAX_TRIALS)] = None
    minutes: Annotated[Number | None, Param("", 0, 1e9, open_low=True)] = None
    prune: bool = True


class Sweep(Model):
    name: str
    plans: list[sources.Plan]
    overrides: dict[str, JsonValue]
    space: Space

    @property
    def size(self) -> int:
        """The most trials that it will make."""
        whole_grid = len(self.plans) * math.prod(map(len, self.space.grid.values()))
        if self.space.search:
            return self.space.trials or 0
        return min(whole_grid, self.space.trials or whole_grid)

    @property
    def user_modules(self) -> list[str]:
        """Of every text in it that has the form of `module:Class`, wherever that stands."""
        texts = _texts_in(self.model_dump(mode="json"))
        return sorted({module_of(text) for text in texts if REFERENCE.fullmatch(text)})

    def points(self) -> Iterator[tuple[int, dict[str, JsonValue]]]:
        """A grid's trials, as (which plan, values). For a search, each key at each of its extremes."""
        grid = self.space.grid
        if self.space.search:
            for plan, (key, domain) in itertools.product(range(len(self.plans)), self.space.search.items()):
                values = (
                    [domain.setting(domain.low), domain.setting(domain.high)]
                    if isinstance(domain, Interval)
                    else domain
                )
                yield from ((plan, {key: value}) for value in values)
        else:
            every = itertools.product(range(len(self.plans)), itertools.product(*grid.values()))
            for plan, point in itertools.islice(every, self.size):
                yield plan, dict(zip(grid, point, strict=True))


def read(source: str, overrides: Mapping[str, Any], folder: Path) -> Sweep:
    """`sweep.KEY=VALUE` overrides the [sweep] table, and any other key every trial's config."""
    path = sources.locate(source, folder)
    table: Table = read_toml(path)
    if not isinstance(own := table.pop("sweep", None), dict):
        raise SmartPongError(f"{source} has no [sweep] table. Use `smartpong train {source}` to train it as it is.")
    own |= {key.removeprefix("sweep."): value for key, value in overrides.items() if key.startswith("sweep.")}
    overrides = {key: value for key, value in overrides.items() if not key.startswith("sweep.")}
    if "seed" in table:
        if "seeds" in own:
            raise SmartPongError(f"{source}: the sweep has both seed and sweep.seeds. Keep one.")
        own["seeds"] = table.pop("seed")
    if "seeds" in own:
        own["seeds"] = parse_seeds(own["seeds"])
    try:
        space = validate(Space, own, "sweep.")
    except SmartPongError as error:
        raise SmartPongError(f"{source}: {error}") from None
    name = str(overrides.pop("name", None) or table.get("name") or path.stem)
    sweep = Sweep(name=name, plans=sources.expand(table, source, path.parent, folder), overrides=overrides, space=space)
    plan_seeds = {str(plan.cpu["seed"]) for plan in sweep.plans if "seed" in plan.cpu}
    if "seeds" not in own and len(plan_seeds) == 1 and all("seed" in plan.cpu for plan in sweep.plans):
        inherited = validate(Space, own | {"seeds": parse_seeds(sweep.plans[0].cpu["seed"])}, "sweep.")
        sweep = sweep.model_copy(update={"space": inherited})
        plan_seeds = set()
    has_own_seeds = any(isinstance(entry, dict) and "seed" in entry for entry in table.get("runs") or ())
    swept = {key.rpartition(".")[2] for key in (*space.grid, *space.search)}
    fixed = sorted(swept & {key.rpartition(".")[2] for key in overrides})
    faults = {
        f"varies {', '.join(fixed)}, which therefore cannot be overridden": fixed,
        "takes a grid or a search, not both. In a search, a list is a choice": space.grid and space.search,
        "needs a budget for its search, such as trials = 32": space.search and not space.trials,
        "takes its seeds as sweep.seeds = [1, 2, 3]": "seed" in {*space.grid, *space.search, *overrides},
        "gives all its runs the same seeds, as sweep.seeds": plan_seeds and (has_own_seeds or "seeds" not in own),
        f"has more than the limit of {MAX_TRIALS:,} trials": sweep.size > MAX_TRIALS,
        f"needs a name of at most {MAX_NAME} printable characters": len(name) > MAX_NAME or not name.isprintable(),
    }
    for fault, applies in faults.items():
        if applies:
            raise SmartPongError(f"{source}: the sweep {fault}.")
    return sweep
