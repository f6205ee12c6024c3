"""The answers to requests, as they are on the socket."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from smartpong.core.scene import Frame


class Greeting(TypedDict):
    protocol: int
    version: str
    pid: int


class GpuLoad(TypedDict):
    name: str
    load: int  # percent
    memory_used: int
    memory: int


class Load(TypedDict):
    cpu_load: float  # percent
    memory_used: int
    memory: int
    disk_free: int
    disk: int
    steps_per_s: float  # of all runs
    gpus: list[GpuLoad]


class MachineStatus(Load):
    home: str
    runs: dict[str, int]  # counted by status
    cores: int
    warning: str
    history: list[Load]  # if it was asked for: one for each of the last seconds


class RunRow(TypedDict):
    run_id: str
    name: str
    differs: str  # from the other runs of that name, such as "lam=0 seed=2"
    tags: list[str]
    note: str
    game: str
    agent: str
    seed: int
    status: str
    step: int
    steps: int
    seconds: float
    score: float | None
    truncated: float | None  # the fraction of the games behind it that a time limit cut
    emulator_score: float | None  # from `smartpong eval`, for a run of the replica
    device: str
    group: str | None
    parent: str | None
    fork_step: int | None
    error: str | None
    game_label: str
    two_sided: bool  # whether a person can play against it
    recipe: str  # see Run.config_hash
    sweep: str | None
    trial: int | None
    variant: str | None  # of a trial: its game and difficulty
    edited: bool  # whether it is a trial that has had other settings than its own
    pid: int | None  # this and the rest are mostly None unless a worker has the run
    phase: str | None
    phase_seconds: float | None  # how long that has lasted
    steps_per_s: float | None
    pace: float | None
    estimate: float | None


class Listing(TypedDict):
    version: int
    runs: list[RunRow]
    removed: list[str]
    online: NotRequired[bool]  # see HomeClient
    epoch: NotRequired[float]


class ParameterRow(TypedDict):
    key: str
    default: str
    range: str
    typical: str
    live: bool
    help: str
    limits: tuple[float | None, float | None]
    typical_limits: tuple[float, float] | None
    value: str  # as it is set, and can be typed
    brief: str  # the same, for a narrow column
    applies: bool  # whether it has any effect on this run
    now: float | None  # if it is live
    segment: tuple[int, int, Any] | None  # likewise: the first step, the last and the schedule that hold now


class EventRow(TypedDict):
    step: int
    kind: str
    key: str | None
    value: str | None
    made_at: int
    time: str


class RunDetails(RunRow):
    config: dict[str, Any]
    parameters: list[ParameterRow]
    events: list[EventRow]
    checkpoints: list[int]


class RunHistory(TypedDict):
    names: list[str]
    series: dict[str, list[list[float]]]  # each [xs, ys], with the lowest and highest points of each stretch
    means: dict[str, list[list[float]]]  # likewise, with the mean of each stretch
    marks: list[tuple[float, str]]  # where on the x axis an edit or a fork was, and its label
    levels: Sequence[tuple[float, str]]


class RunReplay(TypedDict):
    step: int | None  # None for live play
    kept: list[int]
    frames: list[Frame]  # each a plain list, once it has crossed the socket
    speed: float
    actions: Sequence[str]
    outputs: str
    game_label: str


class RunLog(TypedDict):
    text: str


class Queued(TypedDict):
    runs: list[str]
    warning: str


class SweepState(TypedDict):
    group: str
    name: str
    done: bool
    winner: str | None
    held: bool
    trials: int
    ended: int
    warning: NotRequired[str]


class Edited(TypedDict):
    run: str
    step: int
    values: dict[str, Any]


class Forked(TypedDict):
    run: str
    step: int
    steps: int
    restarted: bool  # whether its schedules start again
    warning: str


class Halted(TypedDict):
    runs: list[RunRow]


class ResumedRow(RunRow):
    restarted: bool
    warning: str


class Resumed(TypedDict):
    runs: list[ResumedRow]


class Removed(TypedDict):
    runs: list[str]


class PresetList(TypedDict):
    presets: dict[str, str]  # summaries by name


class EvalResult(TypedDict):
    score: float
    scores: list[float]
    truncated: float
    replay: RunReplay  # of the first game


class EvalProgress(TypedDict):
    fraction: float  # of it that is done
    result: EvalResult | None  # once it has ended


class MapLayer(TypedDict):
    """Each has a row for each height of the ball, and a column for each distance."""

    actions: list[list[int]]
    values: list[list[float]]


class CourtMaps(TypedDict):
    actions: Sequence[str]
    paddle: tuple[float, float]  # its top and bottom, as fractions of the court's height
    steps: list[int]  # of the checkpoints
    layers: list[dict[str, MapLayer]]  # for each checkpoint, by the ball's direction


class MapProgress(TypedDict):
    maps: CourtMaps | None  # once they are made
