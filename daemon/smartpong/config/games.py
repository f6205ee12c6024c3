"""The games' parameters, and what can be known of a game without building it."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from smartpong.config.base import Count, Model, Number, Param

Envs = Annotated[
    Count,
    Param(
        "Games played at once. More gives more steps a second, and fewer updates in the same steps.",
        1,
        1_000_000,
        typical=(256, 32768),
    ),
]


class Axis(NamedTuple):
    """One value of an observation, as a Q table cuts it into equal bins."""

    column: int
    low: float
    high: float
    bins: int


class GameConfig(Model):
    implementation: ClassVar[str]  # "module:Class", built with (config, seed, device, compiler)
    summary: ClassVar[str]
    levels: ClassVar[tuple[tuple[float, str], ...]] = ()  # known scores, for charts
    nature: ClassVar[str] = ""  # said beside every figure, to tell a replica from the real thing

    id: str
    envs: Envs = 1024

    @property
    def action_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        """The network's input: (values,) or (channels, height, width)."""
        raise NotImplementedError

    @property
    def bounds(self) -> tuple[float, float]:
        """Of every value of the network's input."""
        return -1, 1

    @property
    def stored_bytes(self) -> int:
        """The size of one observation in a rollout or a replay memory."""
        return 4 * self.shape[0]

    @property
    def axes(self) -> dict[str, Axis]:
        """The values that a Q table may use. Empty where a table makes no sense."""
        return {}

    @property
    def steps_per_second(self) -> float:
        """The true speed of play."""
        return 15

    @property
    def judge(self) -> str:
        """The game that `smartpong eval` plays by default."""
        return self.id

    @property
    def rules(self) -> dict[str, object]:
        """What must be equal for games in progress and remembered steps to carry over to a fork."""
        return self.model_dump(exclude={"envs"})


PONG_ACTIONS = ("stay", "fire", "up", "down", "up+fire", "down+fire")
PONG_ACTION_SETS = {6: (0, 1, 2, 3, 4, 5), 3: (0, 2, 3), 2: (2, 3)}
PONG_AXES = {  # columns and scales are those of games.pong_view.state_observation
    "ball_x": Axis(0, -1.9, 1.7, 16),
    "ball_y": Axis(1, -1.8, 1.8, 8),
    "ball_vx": Axis(2, -2.25, 2.25, 9),
    "ball_vy": Axis(3, -7 / 3, 7 / 3, 7),
    "opponent_y": Axis(4, -1.8, 1.8, 1),
    "ball_offset": Axis(6, -1.2, 1.2, 24),
    "paddle_y": Axis(11, -1.9, 1.9, 1),
    "paddle_speed": Axis(12, -1.875, 1.875, 5),
    "last_move": Axis(14, -1.5, 1.5, 3),
}


class PongConfig(GameConfig):
    implementation = "smartpong.games.pong:Pong"
    summary = "A replica of Atari Pong in torch, equal to the emulator on every frame."
    nature = "replica"
    levels = ((-20.7, "random"), (14.6, "human"))

    id: str = "pong"
    observation: Annotated[
        Literal["state"], Param("What the agent sees. state is 16 numbers: positions, speeds and its last action.")
    ] = "state"
    actions: Annotated[
        Literal[6, 3, 2],
        Param("6 is the console's set, where fire speeds the ball up. 3 is stay, up and down. 2 is up and down."),
    ] = 6
    frameskip: Annotated[
        Count, Param("Frames that an action lasts. More makes games shorter and control coarser.", 1, 8, (2, 4))
    ] = 4
    sticky: Annotated[
        Number,
        Param(
            "The chance, each frame, that the previous action stays on. More makes play less exact.", 0, 1, (0, 0.25)
        ),
    ] = 0.25
    reward: Annotated[
        Literal["sparse", "dense"],
        Param("sparse is points only. dense adds a small cost at each step for the paddle's distance from the ball."),
    ] = "sparse"

    @property
    def action_names(self) -> tuple[str, ...]:
        return tuple(PONG_ACTIONS[action] for action in PONG_ACTION_SETS[self.actions])

    @property
    def shape(self) -> tuple[int, ...]:
        return (16,)

    @property
    def bounds(self) -> tuple[float, float]:
        return -8, 8

    @property
    def axes(self) -> dict[str, Axis]:
        return PONG_AXES

    @property
    def steps_per_second(self) -> float:
        return 60 / self.frameskip

    @property
    def judge(self) -> str:
        return "ALE/Pong-v5"


class EmulatedPongConfig(PongConfig):
    implementation = "smartpong.games.emulated_pong:EmulatedPong"
    summary = "Atari Pong on the real emulator, seen through its RAM."
    nature = "real emulator"

    id: str = "ALE/Pong-v5"
    envs: Annotated[Count, Param("Emulators that play in turn. More gives larger batches.", 1, 1024, (8, 64))] = 16
