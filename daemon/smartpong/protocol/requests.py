"""The requests, each with the type of its answer. They are plain dataclasses, so that a command starts quickly."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from smartpong.protocol import answers

Axis = Literal["steps", "seconds", "episodes"]

# Limits, which `parsing` checks.
STEP = {"ge": 0, "le": 10**15}
NOT_EMPTY = {"min_length": 1}


class Request[A]:
    op: ClassVar[str]
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass
class RunRequest[A](Request[A]):
    run: str


@dataclass
class RunsRequest[A](Request[A]):
    runs: list[str] = field(metadata=NOT_EMPTY)


@dataclass
class Hello(Request[answers.Greeting]):
    op = "hello"
    protocol: int


@dataclass
class GetStatus(Request[answers.MachineStatus]):
    op = "status"
    history: bool = False


@dataclass
class ListRuns(Request[answers.Listing]):
    op = "ls"
    since: int = 0
    runs: list[str] | None = None


class ShowRun(RunRequest[answers.RunDetails]):
    op = "show"


class GetLog(RunRequest[answers.RunLog]):
    op = "log"


@dataclass
class GetHistory(RunRequest[answers.RunHistory]):
    op = "history"
    names: list[str] = field(default_factory=list)
    width: int = field(default=200, metadata={"ge": 1, "le": 2000})
    axis: Axis = "steps"
    span: tuple[float, float] | None = None


@dataclass
class GetReplay(RunRequest[answers.RunReplay]):
    op = "replay"
    step: int | None = field(default=None, metadata=STEP)


@dataclass
class Train(Request[answers.Queued]):
    op = "train"
    configs: list[str | dict[str, Any]] = field(metadata=NOT_EMPTY)
    overrides: dict[str, Any] = field(default_factory=dict)
    folder: str = "/"
    gpus: str | None = None  # the caller's CUDA_VISIBLE_DEVICES
    environment: dict[str, str] | None = None  # the caller's variables, for a user's code
    paused: bool = False
    once: bool = False  # skip what an earlier request with `once` has queued


@dataclass
class StartSweep(Request[answers.SweepState]):
    op = "sweep"
    file: str
    overrides: dict[str, Any] = field(default_factory=dict)
    folder: str = "/"
    gpus: str | None = None
    environment: dict[str, str] | None = None


@dataclass
class GetSweep(Request[answers.SweepState]):
    op = "sweep_status"
    group: str


@dataclass
class SetValues(RunRequest[answers.Edited]):
    op = "set"
    values: dict[str, Any] = field(metadata=NOT_EMPTY)
    at: int | None = field(default=None, metadata=STEP)


@dataclass
class Fork(RunRequest[answers.Forked]):
    op = "fork"
    overrides: dict[str, Any] = field(default_factory=dict)
    step: int | None = field(default=None, metadata=STEP)
    folder: str = "/"
    trust: bool = False
    environment: dict[str, str] | None = None


@dataclass
class Annotate(RunRequest[answers.RunRow]):
    """What is None stays as it is."""

    op = "annotate"
    name: str | None = None
    tags: list[str] | None = None
    note: str | None = None


class Pause(RunsRequest[answers.Halted]):
    op = "pause"


class Stop(RunsRequest[answers.Halted]):
    op = "stop"


class Remove(RunsRequest[answers.Removed]):
    op = "rm"


@dataclass
class Resume(RunsRequest[answers.Resumed]):
    op = "resume"
    values: dict[str, Any] = field(default_factory=dict)
    folder: str = "/"
    trust: bool = False
    environment: dict[str, str] | None = None


@dataclass
class ListPresets(Request[answers.PresetList]):
    """Like the next two, it is the dashboard's, and `HomeClient` answers it on the home's machine."""

    op = "presets"


@dataclass
class Evaluate(RunRequest[answers.EvalProgress]):
    """Starts an evaluation or, when it is repeated, asks after it."""

    op = "eval"
    step: int | None = None


@dataclass
class GetMaps(RunRequest[answers.MapProgress]):
    """Likewise, for `smartpong map`."""

    op = "map"
    reached: int = 0  # the run's step. A request with another run or step cancels the one before
