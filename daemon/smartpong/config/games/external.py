"""Games that Gymnasium makes, and that run on the CPU whatever the learner's device."""

import contextlib
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, JsonValue, TypeAdapter, ValidationError, model_validator

from smartpong.config.base import Count, Number, Param, parse_inline, parse_list
from smartpong.config.games import Axis, GameConfig
from smartpong.config.games.facts import EnvFacts
from smartpong.config.probes import Answer, probe_env
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import check_reference, is_reference

DEFAULT_LIMIT = 5000  # steps: a greedy policy that is stuck would otherwise never end its evaluation
SLOW_STEP = 1e-4  # seconds: above this, other processes save more time than their messages cost
NOOP_MAX = 30
FOR_ATARI = (
    *("observation", "size", "frames", "frameskip", "sticky", "noop_max", "fire_reset", "episodic_life"),
    *("eval_epsilon", "clip_rewards", "emulator_threads"),
)

Wrapper = dict[str, JsonValue]  # its `id`, and its keywords


def parse_wrappers(value: object) -> list[Wrapper]:
    items = parse_list(value)
    wrappers = []
    for item in items if isinstance(items, list | tuple) else [items]:
        wrapper: dict[str, Any] = item if isinstance(item, dict) else {"id": item}
        if not isinstance(wrapper.get("id"), str):
            raise ValueError('must list names, or tables such as {id = "FrameStackObservation", stack_size = 4}')
        name = wrapper["id"].strip()
        wrappers.append(wrapper | {"id": check_reference(name) if is_reference(name) else name})
    return wrappers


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
EvalEpsilon = Annotated[
    Number,
    Param("For Atari: the chance of a random action in evaluation, which frees a stuck policy.", 0, 1, (0, 0.05)),
]


class GymnasiumConfig(GameConfig):
    implementation = "smartpong.games.external.gymnasium_games:make"
    summary = "Any Gymnasium game with discrete actions, by its id: ALE/Breakout-v5, CartPole-v1 or module:Id."
    on_device = False
    difficulty = (
        *("frameskip", "sticky", "options", "wrappers", "max_steps"),
        *("action_mask", "noop_max", "fire_reset", "eval_epsilon"),
    )
    own_keys = ("envs", "options", "processes", "facts")

    id: str = "gymnasium"
    envs: ExternalEnvs = 16
    processes: Annotated[
        Count,
        Param("The most cores that play the copies. A slow game gets 64 by default.", 1, 1024, (1, 16)),
    ] = 1
    options: Annotated[
        dict[str, JsonValue],
        BeforeValidator(parse_inline),
        Param("Keywords for gymnasium.make, such as {is_slippery = false}."),
    ] = {}
    wrappers: Annotated[
        tuple[Wrapper, ...],
        BeforeValidator(parse_wrappers),
        Param(
            "Each a name in gymnasium.wrappers, a module:Class, or a table with that `id` and its keywords.",
            forms="Name, module:Class",
        ),
    ] = ()
    max_steps: Annotated[
        Count | None,
        Own,
        Param(f"Cuts episodes in place of the game's own limit, or of {DEFAULT_LIMIT}.", 1, 1e9, (200, 27_000)),
    ] = None
    action_mask: Annotated[bool, Param("Keeps to the legal actions, if the game says which those are.")] = True
    observation: Annotated[
        Literal["pixels", "state"], Param("For Atari: the screen, grey and scaled down, or the 128 bytes of RAM.")
    ] = "pixels"
    size: Annotated[Literal[84, 80, 40, 20], PICTURE_SIDE] = 84
    frames: Annotated[
        Count, Param("For Atari screens: the steps in a stack. More shows more motion.", 1, 16, (2, 4))
    ] = 4
    frameskip: OwnFrameskip = None
    sticky: OwnSticky = None
    noop_max: Annotated[
        Count, Param("For Atari: a game starts after up to this many idle frames, so games differ.", 0, 1000, (0, 30))
    ] = NOOP_MAX
    fire_reset: Annotated[bool, Param("For Atari: fire is pressed as a game starts, which serves the ball.")] = True
    episodic_life: Annotated[
        bool, Param("For Atari: returns end at each lost life. Scores are still those of whole games.")
    ] = False
    eval_epsilon: EvalEpsilon = 0.01
    clip_rewards: Annotated[bool, Param("For Atari: the agent learns from the reward's sign alone.")] = True
    emulator_threads: EmulatorThreads = 8
    facts: EnvFacts

    @staticmethod
    def probe(values: dict[str, Any], folder: Path) -> Answer:
        arguments: dict[str, object] = {"action_mask": True}
        with contextlib.suppress(ValidationError):  # `build` names the fault
            arguments["action_mask"] = TypeAdapter(bool).validate_python(values.get("action_mask", True))
        try:
            arguments["options"] = parse_inline(values.get("options", {}))
            json.dumps({**arguments["options"]})  # type: ignore[dict-item]
        except (ValueError, TypeError):
            raise SmartPongError("game.options must be a table of plain values, such as {size = 8}.") from None
        try:
            arguments["wrappers"] = parse_wrappers(values.get("wrappers", ()))
            return probe_env(values["id"], json.dumps(arguments), folder)
        except (ValueError, TypeError) as error:
            raise SmartPongError(f"game.wrappers {error}.") from None

    @classmethod
    def complete(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        answer = cls.probe(values, folder)
        is_slow = answer["step_seconds"] > SLOW_STEP and answer["facts"]["kind"] != "atari"
        facts = answer["facts"]
        if isinstance(values.get("facts"), dict) and values["facts"].get("keeps_own_limit"):  # a fork keeps that rule
            facts = facts | {"keeps_own_limit": True}
        return {"processes": 64 if is_slow else 1} | values | {"id": answer["id"], "facts": facts}

    @model_validator(mode="after")
    def _only_for_atari(self) -> Self:
        if self.is_atari:
            return self
        for name in ("size", "frames", "frameskip", "sticky", "episodic_life"):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise SmartPongError(
                    f"game.{name} is for Atari games with no wrappers. {self.id} takes its own in game.options."
                )
        return self

    def idle_keys(self) -> set[str]:
        if self.is_atari:
            return {"processes", "action_mask"} | (set() if self.stack else {"size", "frames"})
        return set(FOR_ATARI)

    def unusual_settings(self) -> dict[str, Any]:
        settings = super().unusual_settings()
        if self.facts.keeps_own_limit:  # all runs of that time ignore masks, and most of their games have none
            settings.pop("action_mask", None)
        return settings

    @property
    def is_atari(self) -> bool:
        return self.facts.kind == "atari"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.id, *(str(wrapper["id"]) for wrapper in self.wrappers)

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.facts.actions

    @property
    def masked(self) -> bool:
        return self.action_mask and self.facts.has_action_mask

    @property
    def stack(self) -> int:
        return self.frames if self.is_atari and self.observation == "pixels" else 0

    @property
    def native(self) -> bool:
        """Whether ale-py's vector env applies: it has no RAM, no options and no frame skip that varies."""
        return bool(self.stack) and not self.options and not (self.frameskip is None and self.facts.varying_frameskip)

    @property
    def background_threads(self) -> int:
        return min(self.emulator_threads, self.envs) if self.is_atari else 0

    @property
    def play_cores(self) -> int:
        return min(self.emulator_threads if self.is_atari else self.processes, self.envs)

    def on_cores(self, cores: int) -> Self:
        if self.is_atari:
            return self.model_copy(update={"emulator_threads": cores})
        return self.model_copy(update={"processes": min(self.processes, cores)})

    @property
    def evaluation_epsilon(self) -> float:
        return self.eval_epsilon if self.is_atari else 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.frames, self.size, self.size) if self.stack else self.facts.shape

    @property
    def stored_bytes(self) -> int:
        values = 1 if self.facts.kind == "index" else math.prod(self.shape[1:] if self.stack else self.shape)
        values += len(self.action_names) if self.masked else 0
        return values if self.is_atari or self.facts.is_bytes else 4 * values

    @property
    def one_hot_columns(self) -> list[range]:
        ranges = []
        column = 0
        for part in self.facts.parts:
            if part.counts:
                ranges.append(range(column, column + part.width))
            column += part.width
        return ranges

    @property
    def axes(self) -> dict[str, Axis]:
        return self.facts.axes

    @property
    def steps_per_second(self) -> float:
        return 60 / self.frameskip if self.frameskip else self.facts.steps_per_second
