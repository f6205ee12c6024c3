"""The declared parameters, listed for people and looked up by key."""

import functools
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args, get_origin

from smartpong.config.base import Model, Param
from smartpong.config.run import RunConfig
from smartpong.config.text import as_text
from smartpong.core.errors import SmartPongError, unknown


class Parameter(NamedTuple):
    key: str
    default: str
    range: str
    typical: str
    live: bool
    help: str
    limits: tuple[float | None, float | None]
    typical_limits: tuple[float, float] | None


@functools.lru_cache(1024)
def parameters(model: type[Model], prefix: str = "") -> list[Parameter]:
    found = []
    for name, field in model.model_fields.items():
        param = next((item for item in field.metadata if isinstance(item, Param)), None)
        if param is None:
            continue
        if field.annotation is bool:
            allowed = "true, false"
        elif get_origin(field.annotation) is Literal:
            allowed = ", ".join(map(as_text, get_args(field.annotation)))
        else:
            allowed = param.range
        parameter = Parameter(
            key=prefix + name,
            default=as_text(field.default),
            range=allowed,
            typical=" to ".join(map(as_text, param.typical or ())),
            live=param.live,
            help=param.help,
            limits=(param.low, param.high),
            typical_limits=param.typical,
        )
        found.append(parameter)
    return found


def run_parameters(game: type[Model], agent: type[Model]) -> list[Parameter]:
    return parameters(RunConfig) + parameters(game, "game.") + parameters(agent, "agent.")


def live_keys(config: RunConfig) -> list[str]:
    return [parameter.key for parameter in run_parameters(type(config.game), type(config.agent)) if parameter.live]


def full_key(given: str, keys: Iterable[str], *, listed_by: str) -> str:
    """The dotted key that `given` stands for: itself, or the only one that ends in it."""
    keys, wanted = list(keys), given.strip().lower().replace("-", "_")
    if wanted in keys:
        return wanted
    matches = [key for key in keys if key.endswith(f".{wanted}")]
    if len(matches) > 1:
        raise SmartPongError(f"{given!r} could be {' or '.join(matches)}. Give the whole key.")
    if not matches:
        names = keys if "." in wanted else [key.rpartition(".")[2] for key in keys]
        raise unknown("parameter", given, names, listed_by=listed_by)
    return matches[0]
