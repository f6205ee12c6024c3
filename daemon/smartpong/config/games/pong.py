"""Atari Pong: the replica, and the real emulator seen in the same way."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator

from smartpong.config.base import Count, Number, Param, parse_inline
from smartpong.config.games import Axis, GameConfig
from smartpong.config.games.external import (
    NOOP_MAX,
    PICTURE_SIDE,
    EmulatorThreads,
    EvalEpsilon,
    ExternalEnvs,
    Own,
    OwnFrameskip,
    OwnSticky,
)

MAX_FRAMES = 108_000
ACTIONS = ("stay", "fire", "up", "down", "up+fire", "down+fire")
ACTION_SETS = {6: (0, 1, 2, 3, 4, 5), 3: (0, 2, 3), 2: (2, 3)}
EMULATED_IDS = {  # with each one's mean frame skip
    "ALE/Pong-v5": 4,
    "Pong-v0": 3,
    "Pong-v4": 3,
    "PongNoFrameskip-v0": 1,
    "PongNoFrameskip-v4": 1,
}
NOT_STICKY = ("Pong-v4", "PongNoFrameskip-v4")  # the others have 0.25
SWITCHES = {"difficulty": 4, "mode": 2}  # how many positions each has
AXES = {  # columns and scales are those of games.pong.observation.state_observation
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


def _switches(value: object) -> object:
    options = parse_inline(value)
    for name, position in options.items() if isinstance(options, dict) else ():
        if position not in range(SWITCHES.get(name, 0)):
            raise ValueError("Pong takes only a difficulty from 0 to 3, and a mode of 0 or 1")
    return options


class AnyPongConfig(GameConfig):
    levels = ((-20.7, "random"), (14.6, "human"))
    difficulty: ClassVar[tuple[str, ...]] = ("frameskip", "sticky")
    points_to_win = 21
    two_sided = True

    observation: Annotated[
        Literal["state", "pixels"],
        Param("state is 16 numbers: positions, speeds and the last action. pixels is the court, cropped and scaled."),
    ] = "state"
    actions: Annotated[
        Literal[6, 3, 2],
        Param("6 is the console's set, where fire speeds the ball up. 3 is stay, up and down. 2 is up and down."),
    ] = 6
    reward: Annotated[
        Literal["sparse", "dense"],
        Param("sparse is points only. dense adds a small cost at each step for the paddle's distance from the ball."),
    ] = "sparse"
    size: Annotated[Literal[80, 40, 20], PICTURE_SIDE] = 80
    frames: Annotated[
        Count, Param("For pixels: the steps in a stack. More shows more of the motion.", 1, 16, (2, 4))
    ] = 4
    difference: Annotated[bool, Param("For pixels: the last frame less the one before, in place of a stack.")] = False

    def idle_keys(self) -> set[str]:
        if not self.stack:
            return {"size", "frames", "difference"}
        return {"frames"} if self.difference else set()

    @property
    def action_names(self) -> tuple[str, ...]:
        return tuple(ACTIONS[action] for action in ACTION_SETS[self.actions])

    @property
    def stack(self) -> int:
        if self.observation == "state":
            return 0
        return 2 if self.difference else self.frames

    @property
    def shape(self) -> tuple[int, ...]:
        return (1 if self.difference else self.frames, self.size, self.size) if self.stack else (16,)

    @property
    def bounds(self) -> tuple[float, float]:
        return -8, 8

    @property
    def axes(self) -> dict[str, Axis]:
        return {} if self.stack else AXES


class PongConfig(AnyPongConfig):
    implementation = "smartpong.games.pong.replica:Pong"
    summary = "A replica of Atari Pong in torch, equal to the emulator on every frame."
    nature = "replica"

    id: str = "pong"
    frameskip: Annotated[
        Count, Param("Frames that an action lasts. More makes games shorter and control coarser.", 1, 8, (2, 4))
    ] = 4
    sticky: Annotated[
        Number, Param("The chance, each frame, that the last action stays on. More is less exact.", 0, 1, (0, 0.25))
    ] = 0.25

    @property
    def stored_bytes(self) -> int:
        return 16 if self.stack else 64

    @property
    def steps_per_second(self) -> float:
        return 60 / self.frameskip

    @property
    def step_limit(self) -> int:
        return MAX_FRAMES // self.frameskip

    @property
    def evaluation_id(self) -> str:
        return "ALE/Pong-v5"


class EmulatedPongConfig(AnyPongConfig):
    implementation = "smartpong.games.pong.emulated:EmulatedPong"
    summary = "Atari Pong on the real emulator, from its RAM or its screen. Also Pong-v0 and PongNoFrameskip-v4."
    nature = "real emulator"
    on_device = False
    difficulty = ("frameskip", "sticky", "options", "noop_max", "eval_epsilon")

    id: str = "ALE/Pong-v5"
    envs: ExternalEnvs = 16
    frameskip: OwnFrameskip = None
    sticky: OwnSticky = None
    options: Annotated[
        dict[str, Count],
        BeforeValidator(_switches),
        Param("The console's switches: difficulty from 0 to 3 and mode 0 or 1, such as {difficulty = 1}."),
    ] = {}
    noop_max: Annotated[
        Count | None,
        Own,
        Param(
            f"A game starts after up to this many idle frames. own is {NOOP_MAX} with no sticky actions, and else 0.",
            *(0, 1000, (0, 30)),
        ),
    ] = None
    eval_epsilon: EvalEpsilon = 0.0
    emulator_threads: EmulatorThreads = 8

    @property
    def idle_frames(self) -> int:
        """The most that a game starts with. With neither these nor sticky actions, every game would be the same."""
        if self.noop_max is not None:
            return self.noop_max
        return 0 if self.replica_rules()["sticky"] else NOOP_MAX

    def replica_rules(self) -> dict[str, float]:
        """With which the replica plays as this does. It has no frame skip that varies, and takes the mean."""
        own_sticky = 0 if self.id in NOT_STICKY else 0.25
        sticky = own_sticky if self.sticky is None else self.sticky
        return {"frameskip": self.frameskip or EMULATED_IDS[self.id], "sticky": sticky}

    @property
    def native(self) -> bool:
        """Whether ale-py's vector env applies: it has no RAM, no switches and no frame skip that varies."""
        varies = self.frameskip is None and self.id in ("Pong-v0", "Pong-v4")
        return bool(self.stack) and self.reward == "sparse" and not varies and not self.options

    @property
    def background_threads(self) -> int:
        return self.play_cores

    @property
    def play_cores(self) -> int:
        return min(self.emulator_threads, self.envs)

    def on_cores(self, cores: int) -> Self:
        return self.model_copy(update={"emulator_threads": cores})

    @property
    def evaluation_epsilon(self) -> float:
        return self.eval_epsilon

    @property
    def stored_bytes(self) -> int:
        return self.size**2 if self.stack else 64

    @property
    def steps_per_second(self) -> float:
        return 60 / (self.frameskip or EMULATED_IDS[self.id])
