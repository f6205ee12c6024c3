"""What a user's learner or game declares, as data. The daemon checks configs against it, and imports no user code."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from smartpong.config.axis import Axis
from smartpong.config.base import Model, Param

Kind = Literal["schedule", "count", "number", "counts", "flag", "text", "choice"]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]


class DeclaredParameter(Model):
    kind: Kind
    default: JsonValue
    choices: tuple[str | int, ...] = ()
    help: str
    low: float | None = None
    high: float | None = None
    typical: tuple[float, float] | None = None
    open_low: bool = False
    open_high: bool = False

    @property
    def param(self) -> Param:
        limits = self.model_dump(include={"low", "high", "typical", "open_low", "open_high"})
        return Param(self.help, **limits, live=self.kind == "schedule")


class AgentFacts(Model):
    """Each is what `AgentConfig` has under that name."""

    outputs: str
    learns_off_policy: bool
    learns_while_acting: bool


class GameFacts(Model):
    """Each is what `GameConfig` has under that name, for one run's parameters."""

    action_names: tuple[str, ...]
    shape: tuple[int, ...]
    stack: int
    stored_bytes: int
    axes: dict[str, Axis]
    steps_per_second: float
    horizon: int
    levels: tuple[tuple[float, str], ...]
    difficulty: tuple[str, ...]


class NetworkFacts(Model):
    """A network's size. The last two are for one observation."""

    weights: int
    units: int
    multiply_adds: int


class Declaration(Model):
    reference: str
    section: Literal["agent", "game"]
    summary: str
    bases: tuple[str, ...]  # the names of the built-in config classes that it derives from
    defaults: dict[Name, JsonValue]  # its own, for parameters of those classes
    parameters: dict[Name, DeclaredParameter]  # its new ones
    facts: AgentFacts | GameFacts | None = None
