"""From a user's config class to a `Declaration`, and from that to a model that checks values as the class does."""

import functools
import inspect
import re
import sys
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import Field, PydanticUndefinedAnnotation, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typing_extensions import Format, get_annotations

from smartpong.config.agents import AgentConfig, neural, policy, value
from smartpong.config.base import Count, Counts, Model, Number, Param
from smartpong.config.declaration import Declaration, DeclaredParameter, Kind
from smartpong.config.games import GameConfig, car, classic, pong, snake
from smartpong.config.schedules import Schedule, Scheduled
from smartpong.core.errors import SmartPongError

BASES: dict[str, type[Model]] = {
    model.__name__: model
    for model in (
        *(AgentConfig, neural.NeuralConfig, neural.MinibatchConfig),
        *(policy.ReinforceConfig, policy.A2CConfig, policy.PPOConfig),
        *(value.ExplorationConfig, value.TDLambdaConfig, value.DQNConfig, value.QTableConfig),
        *(GameConfig, pong.PongConfig, classic.ClassicConfig, snake.SnakeConfig, car.CarConfig),
    )
}
TYPES: dict[Kind, Any] = {
    "schedule": Scheduled,
    "count": Count,
    "number": Number,
    "counts": Counts,
    "flag": bool,
    "text": str,
}


def config_class(kind: type) -> Any:
    """The class that a learner or a game names in its `config:` annotation."""
    for base in kind.__mro__:
        found = get_annotations(base, format=Format.FORWARDREF).get("config")  # others may be for type checkers only
        if isinstance(found, str):  # under `from __future__ import annotations`
            found = getattr(sys.modules[base.__module__], found)
        if found:
            return found
    return AgentConfig


def _kind_of(field: FieldInfo) -> Kind | None:
    if get_origin(field.annotation) is Literal:
        return "choice"
    if get_origin(field.annotation) in (tuple, list) and get_args(field.annotation)[0] in (int, Count):
        return "counts"
    plain: dict[Any, Kind] = {Schedule: "schedule", int: "count", float: "number", bool: "flag", str: "text"}
    return plain.get(field.annotation)


def _param_of(field: FieldInfo) -> Param:
    """Its own, or one with the description and the bounds of a pydantic `Field`."""
    bounds: dict[str, float] = {}
    for item in field.metadata:
        if isinstance(item, Param):
            return item
        bounds |= {name: getattr(item, name) for name in ("ge", "gt", "le", "lt") if hasattr(item, name)}
    return Param(
        field.description or "",
        low=bounds.get("ge", bounds.get("gt")),
        high=bounds.get("le", bounds.get("lt")),
        open_low="gt" in bounds,
        open_high="lt" in bounds,
    )


def _declare_parameter(model: type[Model], name: str) -> DeclaredParameter:
    field = model.model_fields[name]
    where = f"{model.__module__}:{model.__name__}.{name}"
    param = _param_of(field)
    kind = _kind_of(field)
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise SmartPongError(f"{where} needs a name in lower case, as keys are.")
    if field.is_required():
        raise SmartPongError(f"{where} needs a default.")
    if kind is None:
        raise SmartPongError(f"{where} must be a Scheduled, float, int, bool, str, Literal or tuple[int, ...].")
    if param.live and kind not in ("schedule", "number"):
        raise SmartPongError(f"{where} is live, so it must be a Scheduled or a float.")
    return DeclaredParameter(
        kind="schedule" if param.live else kind,
        default=to_jsonable_python(field.get_default(call_default_factory=True), exclude_none=True),
        choices=get_args(field.annotation) if kind == "choice" else (),
        **{key: item for key, item in vars(param).items() if key in DeclaredParameter.model_fields},
    )


def declare(reference: str, section: Literal["agent", "game"], kind: type) -> Declaration:
    """Of a learner's or a game's class. It has no facts yet."""
    model = config_class(kind)
    wanted = AgentConfig if section == "agent" else GameConfig
    if not (isinstance(model, type) and issubclass(model, wanted)):
        raise SmartPongError(f"The `config:` of {reference} must name a subclass of {wanted.__name__}.")
    if model in (AgentConfig, neural.NeuralConfig, GameConfig):
        for name, other in vars(sys.modules[kind.__module__]).items():
            if isinstance(other, type) and issubclass(other, wanted) and other.__module__ == kind.__module__:
                raise SmartPongError(f"{reference} does not name its parameters. Add `config: {name}` to the class.")
    bases: list[type[Model]] = []
    for base in model.__mro__:
        if base in BASES.values() and not any(issubclass(known, base) for known in bases):
            bases.append(base)
    try:
        model.model_rebuild()
    except PydanticUndefinedAnnotation as error:
        raise SmartPongError(f"{model.__name__} has an annotation with {error.name}, which is not defined.") from None
    inherited = {name for base in bases for name in base.model_fields}

    defaults = {}
    parameters = {}
    for name, field in model.model_fields.items():
        if name not in inherited and any(hasattr(base, name) or name in base.__class_vars__ for base in bases):
            raise SmartPongError(f"{reference} cannot have a parameter called {name}, since SmartPong uses that name.")
        if name not in inherited:
            parameters[name] = _declare_parameter(model, name)
        elif name != "id" and field.default != _inherited_field(tuple(bases), name).default:
            defaults[name] = to_jsonable_python(field.default, exclude_none=True)
    summary = inspect.cleandoc(vars(kind).get("__doc__") or f"{kind.__name__}.").partition("\n")[0]
    return Declaration(
        reference=reference,
        section=section,
        summary=summary,
        bases=tuple(base.__name__ for base in bases),
        defaults=defaults,
        parameters=parameters,
    )


def _inherited_field(bases: tuple[type[Model], ...], name: str) -> FieldInfo:
    return next(base.model_fields[name] for base in bases if name in base.model_fields)


@functools.lru_cache(256)
def _model(declaration_json: str, own_class: type[Model] | None) -> Any:
    declaration = Declaration.model_validate_json(declaration_json)
    bases = tuple(BASES[name] for name in declaration.bases)
    fields: dict[str, Any] = {"id": (str, declaration.reference)}
    for name, default in declaration.defaults.items():
        fields[name] = _inherited_field(bases, name).rebuild_annotation(), Field(default, validate_default=True)
    for name, parameter in declaration.parameters.items():
        kind = Literal[parameter.choices] if parameter.kind == "choice" else TYPES[parameter.kind]
        fields[name] = Annotated[kind, parameter.param], Field(parameter.default, validate_default=True)

    attributes = {"summary": declaration.summary} | dict(declaration.facts or {})
    # The facts come first, so that they stand in for the properties of the user's class.
    parents: Any = (type("Facts", (), attributes), *([own_class] if own_class else bases))
    return create_model(declaration.reference, __base__=parents, **fields)


def declared_model(declaration: object) -> Any:
    """The model of a stored declaration, which needs none of the user's code."""
    try:
        return _model(Declaration.model_validate(declaration).model_dump_json(), None)
    except (ValueError, KeyError, TypeError, NameError, StopIteration) as error:
        raise SmartPongError(f"The config's declaration is damaged: {error!r:.200}") from None


def own_model(declaration: Declaration, kind: type) -> Any:
    """Like `declared_model`, with the methods of the user's own config class."""
    return _model(declaration.model_dump_json(), config_class(kind))


def own_config[C: (AgentConfig, GameConfig)](config: C, kind: type) -> C:
    """A stored config, as the user's learner or game is given it."""
    stored = config.declaration
    assert stored
    # The file may have gained parameters, which take their defaults.
    parameters = declare(stored.reference, stored.section, kind).parameters | stored.parameters
    return own_model(stored.model_copy(update={"parameters": parameters}), kind).model_validate(config.model_dump())
