"""The learners' parameters. A parameter that several share is declared once, and each gives it its own default."""

from typing import Annotated, ClassVar

from pydantic import Field

from smartpong.config.base import Count, Model, Param, is_empty
from smartpong.config.declaration import Declaration
from smartpong.config.games import GameConfig
from smartpong.config.schedules import Scheduled

RolloutLength = Annotated[
    Count, Param("Steps that each env plays between updates. More gives longer returns, less often.", 1, 4096, (4, 128))
]
Gamma = Annotated[
    Scheduled,
    Param(
        "The discount. More makes the agent care about later rewards, and learning noisier. 1 needs episodes that end.",
        *(0, 1, (0.9, 0.999)),
        live=True,
    ),
]
Rate = Annotated[
    Scheduled,
    Param("The learning rate. More learns faster, until it unsettles. 0 freezes.", 0, 1, (1e-4, 0.1), live=True),
]


class AgentConfig(Model):
    implementation: ClassVar[str]  # "module:Class", built with (config, setup)
    summary: ClassVar[str]
    outputs: ClassVar[str] = "probability"  # what a replay shows for each action
    learns: ClassVar[bool] = True
    learns_off_policy: ClassVar[bool] = False  # whether it can learn from play that is not its own, as in a dataset
    # Whether, on a game that plays in the background, it may act with weights that are one update old.
    learns_while_acting: ClassVar[bool] = False

    id: str
    rollout: RolloutLength = 16
    declaration: Declaration | None = Field(None, exclude_if=is_empty)  # of a user's own

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of what it is built from, each built in or `module:Class`."""
        return (self.id,)

    def check(self, game: GameConfig) -> None:
        """Refuses a game that this learner cannot play as configured."""

    def layout(self, game: GameConfig) -> object:
        """What must be equal for a checkpoint to load."""
        return game.action_names

    def multiply_adds(self, game: GameConfig) -> int:
        """Of its network, for one observation."""
        return 0

    def memory_bytes(self, game: GameConfig) -> int:
        """An estimate of the most memory that training takes at once."""
        step_bytes = 2 * max(1, game.stack) * game.stored_bytes + 8 * len(game.action_names) + 100
        return game.envs * self.rollout * step_bytes


class RandomConfig(AgentConfig):
    implementation = "smartpong.agents.random:Random"
    summary = "Presses buttons at random: the baseline."
    learns = False
    learns_while_acting = True

    id: str = "random"
