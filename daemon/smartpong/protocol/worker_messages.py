"""What the supervisor and a worker say to each other. Both are of one version, so none of this is public."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from smartpong.core.scene import Frame
from smartpong.protocol.wire import encode

MetricsRow = tuple[int, float, Mapping[str, float]]  # a window's step, seconds and values
Edits = list[Any]  # each the fields of a `timeline.Edit`
Ending = Literal["finished", "halted", "graph_failed", "diverged", "blocked", "failed"]


@dataclass(kw_only=True)
class Job:
    run_id: str
    home: str
    config: dict[str, Any]
    step: int  # of its last checkpoint
    code_folder: str  # where a user's modules are
    fork_step: int | None
    is_trial: bool
    edits: Edits
    on_gpu: bool
    graphs: bool
    cores: int


@dataclass
class Hold:
    """Begin no further step until `Release`. The answer has the first step that is not begun."""

    question: int | None = None


@dataclass
class Release:
    edits: Edits | None


@dataclass
class SendClip:
    """The answer has the latest frames."""

    question: int | None = None


@dataclass
class Halt:
    pass


@dataclass
class Answer:
    question: int | None
    step: int = 0
    frames: list[Frame] = field(default_factory=list)


@dataclass(kw_only=True)
class Progressed:
    phase: str
    step: int
    seconds: float
    pace: float
    steps_per_s: float | None
    rows: list[MetricsRow]


@dataclass
class Committed:
    step: int
    seconds: float
    score: float | None
    truncated: float | None
    scores: list[tuple[int, float]] = field(default_factory=list)  # of all its evaluations, by step


@dataclass
class Note:
    text: str


@dataclass
class GpuUnusable:
    """From a cluster's node that cannot use the GPU that it was given."""

    reason: str


@dataclass
class Ended:
    ending: Ending
    error: str | None


@dataclass
class Exited:
    """The last message, which the worker's handle makes."""

    code: int


ToWorker = Job | Hold | Release | SendClip | Halt
FromWorker = Answer | Progressed | Committed | Note | GpuUnusable | Ended | Exited
KINDS = {kind.__name__: kind for kind in get_args(ToWorker | FromWorker)}


def to_line(message: ToWorker | FromWorker) -> bytes:
    return encode({"op": type(message).__name__, **vars(message)})


def from_line(line: bytes) -> Any:
    fields = json.loads(line)
    return KINDS[fields.pop("op")](**fields)
