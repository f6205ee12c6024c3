"""Games that Gymnasium makes, and that run on the CPU whatever the learner's device."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, JsonValue, model_validator

from smartpong.config.base import Count, Model, Number, Param, parse_inline
from smartpong.config.games import Axis, GameConfig
from smartpong.config.probes import probe_env
from smartpong.core.errors import SmartPongError

DEFAULT_LIMIT = 5000  # steps: a greedy policy that is stuck would otherwise never end its evaluation
TABLE_BINS, TABLE_AXES = 10, 8

PICTURE_SIDE = Param("For Pong's pixels and Atari screens: the picture's side. More is sharper and slower.")
Own = BeforeValidator(lambda value: None if str(value).strip().lower() == "own" else value)
ExternalEnvs = Annotated[Count, Param("Copies of the game. More gives larger batches.", 1, 1024, (8, 64))]
OwnFrameskip = Annotated[
    Count | None, Own, Param("For Atari: frames that an action lasts, or the id's own. More is coarser.", 1, 16, (2, 4))
]
OwnSticky = Annotated[
    Number | None,
    Own,
    Param("For Atari: the chance, each frame, that the last action stays on, or the id's own.", 0, 1, (0, 0.25)),
]
EmulatorThreads = Annotated[
    Count, Param("For Atari: the most cores that emulate while the learner learns. More is faster.", 1, 256, (1, 16))
]


class EnvFacts(Model):
    """What a Gymnasium game said of itself when the run was queued."""

    kind: Literal["numbers", "index", "image", "atari"]
    shape: tuple[int, ...]  # for an index, (how many,); for an image, (channels, height, width)
    low: tuple[float | None, ...] = ()  # of a few numbers; None is unbounded
    high: tuple[float | None, ...] = ()
    first_index: int = 0
    brightest: float = 255  # of an image
    channels_first: bool = False  # as the game gives its image
    actions: tuple[str, ...]
    first_action: int = 0
    steps_per_second: float
    varying_frameskip: bool = False


class GymnasiumConfig(GameConfig):
    implementation = "smartpong.games.external.gymnasium_games:make"
    summary = "Any Gymnasium game with discrete actions, by its id: ALE/Breakout-v5, CartPole-v1 or module:Id."
    on_device = False
    difficulty = ("frameskip", "sticky", "options", "max_steps")
    own_keys = ("envs", "options", "facts")

    id: str = "gymnasium"
    envs: ExternalEnvs = 16
    options: Annotated[
        dict[str, JsonValue],
        BeforeValidator(parse_inline),
        Param("Keywords for gymnasium.make, such as {is_slippery = false}."),
    ] = {}
    max_steps: Annotated[
        Count | None,
        Own,
        Param(
            f"Cuts episodes sooner than the game's own limit, which is {DEFAULT_LIMIT} if it has none.",
            1,
            1e9,
            (200, 27_000),
        ),
    ] = None
    observation: Annotated[
        Literal["pixels", "state"], Param("For Atari: the screen, grey and scaled down, or the 128 bytes of RAM.")
    ] = "pixels"
    size: Annotated[Literal[84, 80, 40, 20], PICTURE_SIDE] = 84
    frames: Annotated[
        Count, Param("For Atari screens: the steps in a stack. More shows more motion.", 1, 16, (2, 4))
    ] = 4
    frameskip: OwnFrameskip = None
    sticky: OwnSticky = None
    clip_rewards: Annotated[bool, Param("For Atari: the agent learns from the reward's sign alone.")] = True
    emulator_threads: EmulatorThreads = 8
    facts: EnvFacts

    @staticmethod
    def options_json(values: dict[str, Any]) -> str:
        try:
            return json.dumps(parse_inline(values.get("options", {})))
        except (ValueError, TypeError):
            raise SmartPongError("game.options must be a table of plain values, such as {size = 8}.") from None

    @classmethod
    def complete(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        answer = probe_env(values["id"], cls.options_json(values), folder)
        return values | {"id": answer["id"], "facts": answer["facts"]}

    @model_validator(mode="after")
    def _only_for_atari(self) -> Self:
        if self.facts.kind == "atari":
            return self
        for name in ("size", "frames", "frameskip", "sticky"):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise SmartPongError(f"game.{name} is for Atari games. {self.id} takes its own in game.options.")
        return self

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.facts.actions

    @property
    def stack(self) -> int:
        return self.frames if self.facts.kind == "atari" and self.observation == "pixels" else 0

    @property
    def native(self) -> bool:
        """Whether ale-py's vector env applies: it has no RAM, no options and no frame skip that varies."""
        return bool(self.stack) and not self.options and not (self.frameskip is None and self.facts.varying_frameskip)

    @property
    def background_threads(self) -> int:
        return min(self.emulator_threads, self.envs) if self.facts.kind == "atari" else 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.frames, self.size, self.size) if self.stack else self.facts.shape

    @property
    def stored_bytes(self) -> int:
        size = math.prod(self.shape[1:] if self.stack else self.shape)
        return {"numbers": 4 * size, "index": 4}.get(self.facts.kind, size)

    @property
    def axes(self) -> dict[str, Axis]:
        if self.facts.kind == "index":
            return {"index": Axis(0, -0.5, self.shape[0] - 0.5, self.shape[0])}
        ends = list(zip(self.facts.low, self.facts.high, strict=True))
        bounded = [(low, high) for low, high in ends if low is not None and high is not None and low < high]
        usable = bounded if len(bounded) == len(ends) <= TABLE_AXES else []
        return {f"value_{column}": Axis(column, low, high, TABLE_BINS) for column, (low, high) in enumerate(usable)}

    @property
    def steps_per_second(self) -> float:
        return 60 / self.frameskip if self.frameskip else self.facts.steps_per_second
