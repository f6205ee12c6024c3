"""The requests that the daemon takes. docs/protocol.md describes the answers."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from smartpong.core.errors import SmartPongError, unknown

Step = Annotated[int, Field(ge=0, le=10**15)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Hello(Request):
    protocol: int


class Status(Request):
    pass


class Ls(Request):
    since: int = 0


class OneRun(Request):
    run: str


class History(OneRun):
    names: list[str] = []
    width: int = Field(200, ge=1, le=2000)
    axis: Literal["steps", "seconds", "episodes"] = "steps"
    span: tuple[float, float] | None = None


class Replay(OneRun):
    step: Step | None = None


class Train(Request):
    configs: list[str | dict[str, Any]] = Field(min_length=1)
    overrides: dict[str, Any] = {}
    folder: str = "/"
    gpus: str | None = None  # the caller's CUDA_VISIBLE_DEVICES
    paused: bool = False
    once: bool = False  # skip what an earlier request with `once` has queued


class Sweep(Request):
    file: str
    overrides: dict[str, Any] = {}
    folder: str = "/"
    gpus: str | None = None


class SweepStatus(Request):
    group: str


class Set(OneRun):
    values: dict[str, Any] = Field(min_length=1)
    at: Step | None = None


class Fork(OneRun):
    overrides: dict[str, Any] = {}
    step: Step | None = None
    folder: str = "/"


class ManyRuns(Request):
    runs: list[str] = Field(min_length=1)


class Resume(ManyRuns):
    values: dict[str, Any] = {}
    folder: str = "/"


REQUESTS: dict[str, type[Request]] = {
    "hello": Hello,
    "status": Status,
    "ls": Ls,
    "show": OneRun,
    "log": OneRun,
    "history": History,
    "replay": Replay,
    "train": Train,
    "sweep": Sweep,
    "sweep_status": SweepStatus,
    "set": Set,
    "fork": Fork,
    "pause": ManyRuns,
    "stop": ManyRuns,
    "rm": ManyRuns,
    "resume": Resume,
}


def parse(line: bytes) -> tuple[str, dict[str, Any]]:
    """A request's `op` and its checked arguments."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise SmartPongError('A request is one line of JSON, such as {"op": "ls"}.')
    op = str(message.pop("op", ""))
    if op not in REQUESTS:
        raise unknown("op", op, REQUESTS)
    try:
        return op, dict(REQUESTS[op].model_validate(message))
    except ValidationError as error:
        fault = error.errors()[0]
        raise SmartPongError(f"{op}: {'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}.") from None
