"""The games' parameters, and what can be known of a game without building it."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from smartpong.config.axis import Axis
from smartpong.config.base import Count, Model, Param, is_empty
from smartpong.config.declaration import Declaration

CORE_KEYS = ("emulator_threads", "processes")  # they change a run's speed, and never its results

Envs = Annotated[
    Count,
    Param("Games played at once. More gives more steps a second, and fewer updates.", 1, 1_000_000, (256, 32768)),
]


class GameConfig(Model):
    implementation: ClassVar[str]  # "module:callable", called with (config, seed, device, compiler)
    summary: ClassVar[str]
    nature: ClassVar[str] = ""  # said beside every figure, to tell a replica from the real thing
    levels: ClassVar[tuple[tuple[float, str], ...]] = ()  # known scores, for charts
    on_device: ClassVar[bool] = True  # whether a step stays on the device, so that a CUDA graph can hold it
    difficulty: ClassVar[tuple[str, ...]] = ()  # scores cannot be compared where these keys differ
    own_keys: ClassVar[tuple[str, ...]] = ("envs",)  # these do not carry over when a run moves to another game
    points_to_win: ClassVar[int] = 0  # if the score is the lead in points when one side has this many
    # For `smartpong play`, where a key chooses the action of its name.
    human_settings: ClassVar[dict[str, object]] = {}
    held_action: ClassVar[str | None] = None  # if the last key's action goes on with no key held: the first one
    two_sided: ClassVar[bool] = (
        False  # whether its scene ends in two paddles and a ball, and a person can take either side
    )

    id: str
    envs: Envs = 1024
    declaration: Declaration | None = Field(None, exclude_if=is_empty)  # of a user's own

    @classmethod
    def complete(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Adds what must be looked up once, when a run is queued. A stored config never looks anything up."""
        return values

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of what it is built from, each built in or of a user's module."""
        return (self.id,)

    @property
    def masked(self) -> bool:
        """Whether a stored observation is a row that ends in a 1 for each legal action, and a 0 for each other."""
        return False

    @property
    def one_hot_columns(self) -> list[range]:
        """Of the network's input."""
        return []

    @property
    def action_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        """The network's input: (values,) or (channels, height, width)."""
        raise NotImplementedError

    @property
    def bounds(self) -> tuple[float, float]:
        """Of every value of the network's input, if that is no picture."""
        return -1, 1

    @property
    def stack(self) -> int:
        """If an observation is the latest few frames, oldest first and zeros before the episode: how many. Else 0."""
        return 0

    @property
    def stored_bytes(self) -> int:
        """The size of one observation, or of one frame of a stack, in a replay memory."""
        return 4 * math.prod(self.shape)

    @property
    def axes(self) -> dict[str, Axis]:
        """The values that a Q table may use. Empty where a table makes no sense."""
        return {}

    @property
    def steps_per_second(self) -> float:
        """The true speed of play."""
        return 15

    @property
    def horizon(self) -> int:
        """The steps of each env that it takes to see points both won and lost, and so to estimate the score."""
        return 100

    @property
    def step_limit(self) -> int:
        """Of an episode, for a game on the device that has `points_to_win`."""
        raise NotImplementedError

    def unusual_settings(self) -> dict[str, Any]:
        """Those that make it harder or easier than by default."""
        return self.model_dump(include=set(self.difficulty), exclude_defaults=True)

    @property
    def evaluation_id(self) -> str:
        """The game that `smartpong eval` plays by default."""
        return self.id

    @property
    def native(self) -> bool:
        """Whether ale-py's vector env plays it."""
        return False

    @property
    def background_threads(self) -> int:
        """The cores that it plays on while the learner learns."""
        return 0

    @property
    def play_cores(self) -> int:
        """The cores that it plays on."""
        return 1

    def with_envs(self, envs: int) -> Self:
        return self.model_copy(update={"envs": envs})

    def on_cores(self, cores: int) -> Self:
        """Playing on up to this many. Results do not depend on their number."""
        return self

    @property
    def evaluation_epsilon(self) -> float:
        return 0

    @property
    def rules(self) -> dict[str, object]:
        """What must be equal for games in progress and remembered steps to carry over to a fork."""
        return self.model_dump(exclude={"envs", "declaration", *CORE_KEYS})
