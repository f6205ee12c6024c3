"""A run's whole config, and the one place where a table of values is checked."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    ValidationError,
)

from smartpong.config.agents import AgentConfig
from smartpong.config.base import Count, Model, Param, is_empty
from smartpong.config.games import GameConfig
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.registry import AGENTS, GAMES, find_agent, find_game
from smartpong.config.schedules import Schedule, dump_schedule, parse_schedule
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.numbers import parse_count
from smartpong.core.user_code import is_reference, module_of

Table = dict[str, Any]
MAX_NAME = 100
MAX_EVALUATIONS = 1000
SMALL_NETWORK = 100_000  # multiply-adds for one observation


def _name(text: str) -> str:
    if len(text) > MAX_NAME or not text.isprintable():
        raise ValueError(f"must be at most {MAX_NAME} printable characters")
    return text.strip()


def _device(value: object) -> str:
    text = str(value).strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", text):
        raise ValueError("must be auto, cpu, cuda or cuda:N")
    return text


def _pace(value: object) -> Schedule:
    if str(value).strip().lower() in ("off", "false", "none"):
        return 0.0
    try:
        return float(parse_count(value))
    except ValueError:
        return parse_schedule(value)


class RunConfig(Model):
    name: Annotated[str, AfterValidator(_name), Param("A label for the run. By default the preset's or file's.")] = ""
    seed: Annotated[Count, Param("The same seed gives the same run. 1..5 or 1,2,3 queues several.", 0, 2**31 - 1)] = 1
    steps: Annotated[
        Count, Param("Agent steps to train for, all envs together. More plays better.", 1, 1e15, (1e7, 3e8))
    ] = 30_000_000
    device: Annotated[
        str,
        BeforeValidator(_device),
        Param("auto, cpu, cuda or cuda:N. auto takes a GPU, except for a small network on a Gymnasium or Atari game."),
    ] = "auto"
    pace: Annotated[
        Schedule,
        PlainValidator(_pace),
        PlainSerializer(dump_schedule),
        Param(
            "At most this many steps a second, for watching; 0 is off. Results stay.", 0, 1e12, (1e5, 1e6), live=True
        ),
    ] = 0.0
    threads: Annotated[
        Count,
        Param(
            "CPU threads. With more, a built-in game is played while the learner learns, by a policy one update old.",
            *(1, 256, (1, 8)),
        ),
    ] = 1
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        Param("Of hidden layers. auto takes bfloat16 where the hardware computes in it, which is faster."),
    ] = "auto"
    compile: Annotated[bool, Param("Compiles the game and the learner: a slower start, then much faster steps.")] = True
    eval_episodes: Annotated[
        Count, Param("Greedy games behind the run's score. More is more exact.", 1, 10_000, (30, 256))
    ] = 100
    eval_every: Annotated[
        Count, Param("Steps between evaluations. 0 evaluates each of the 20 kept checkpoints.", 0, 1e15, (1e5, 1e7))
    ] = 0
    dataset: Annotated[
        str, Param("A file from `smartpong record`. The agent learns from it alone, and plays only to be scored.")
    ] = ""
    dataset_id: str = ""  # tells if the file is replaced
    code: dict[str, str] = Field({}, exclude_if=is_empty)  # the text of a user's files, by path
    game: SerializeAsAny[GameConfig]
    agent: SerializeAsAny[AgentConfig]

    @property
    def batch(self) -> int:
        """The agent steps in one iteration. Runs stop, and edits start, at its multiples."""
        return self.game.envs * self.agent.rollout

    @property
    def cores(self) -> int:
        if self.dataset:
            return self.threads
        return max(self.threads + self.game.background_threads, self.game.play_cores)

    @property
    def wants_gpu(self) -> bool:
        """`auto` leaves a small learner beside a game on the CPU: each step's trip to a GPU would cost more."""
        if self.device != "auto":
            return self.device != "cpu"
        return self.on_device or self.agent.multiply_adds(self.game) >= SMALL_NETWORK

    @property
    def on_device(self) -> bool:
        """Whether play stays on the device, and can be saved."""
        return self.game.on_device or bool(self.dataset)

    def within(self, cores: int) -> "RunConfig":
        """With its game on no more cores than there are."""
        if self.game.play_cores <= cores:
            return self
        return self.model_copy(update={"game": self.game.on_cores(cores)})

    def with_envs(self, envs: int) -> "RunConfig":
        return self.model_copy(update={"game": self.game.with_envs(envs)})

    def overlaps(self, on_gpu: bool) -> bool:
        """Whether the learner learns from one rollout while the next is played."""
        if self.dataset or not self.agent.learns_while_acting:
            return False
        if self.has_own_tensor_code:  # it may draw from torch's own generator, or change its state as it acts
            return self.game.native
        return self.game.background_threads > 0 or (self.threads > 1 and self.game.on_device and not on_gpu)

    @property
    def references(self) -> list[str]:
        """Its game, wrappers, learner and network, as far as they are a user's code."""
        return [name for name in (*self.game.classes, *self.agent.classes) if is_reference(name)]

    @property
    def has_own_tensor_code(self) -> bool:
        """Whether a user's code is compiled, as a Gymnasium game is not."""
        return bool(self.game.declaration) or any(map(is_reference, self.agent.classes))

    @property
    def user_modules(self) -> list[str]:
        return sorted({module_of(reference) for reference in self.references})

    def idle_keys(self) -> set[str]:
        keys = {f"game.{key}" for key in self.game.idle_keys()} | {f"agent.{key}" for key in self.agent.idle_keys()}
        if not self.agent.learns_off_policy:
            keys.add("dataset")
        if "network" not in type(self.agent).model_fields and not self.agent.declaration:
            keys.add("precision")
        return keys

    def table(self) -> Table:
        return self.model_dump(mode="json")

    def get(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return getattr(getattr(self, section) if section else self, name)


def validate[M: Model](model: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
    """Builds `model`, or raises one readable error for the first fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    name = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        raise _unknown_key(model, prefix, name)
    reason = fault.get("ctx", {}).get("error") or fault["msg"].replace("Input should", "must")
    raise SmartPongError(f"{prefix}{name} = {json.dumps(values.get(name), default=str)[:80]}: {reason}.")


def _unknown_key(model: type[Model], prefix: str, name: str) -> SmartPongError:
    sections: dict[str, Iterable[type[Model]]] = {
        "game.": [*GAMES.values(), GymnasiumConfig],
        "agent.": AGENTS.values(),
        "": [RunConfig],
    }
    for section, models in sections.items():
        if section != prefix and any(name in other.model_fields for other in models):
            place = f"under [{section[:-1]}]" if section else "at the top, before any [table]"
            return SmartPongError(f"The key {prefix + name!r} is in the wrong place. Put {name} {place}.")
    if prefix == "sweep.":
        return unknown("key", prefix + name, (prefix + field for field in model.model_fields))
    owner = model.model_fields["id"].default if prefix else ""
    return unknown(
        f"{owner} parameter".strip(),
        prefix + name,
        (prefix + field for field in model.model_fields),
        listed_by=f"smartpong params {owner}".strip(),
    )


def section(table: Table, name: str) -> Table:
    """The `game` or `agent` table. `agent = "dqn"` is short for its id."""
    values = table.get(name, {})
    if isinstance(values, str):
        return {"id": values}
    if not isinstance(values, dict):
        raise SmartPongError(f"{name} must be a table, such as [{name}].")
    return values


def build_game(values: Table) -> GameConfig:
    game_id, model = find_game(values)
    return validate(model, values | {"id": game_id}, "game.")


def build(table: Table) -> RunConfig:
    game = build_game(section(table, "game"))
    agent_id, agent_model = find_agent(section(table, "agent"))
    agent = validate(agent_model, section(table, "agent") | {"id": agent_id}, "agent.")
    for part in (game, agent):
        if part.declaration and not is_reference(part.id):
            raise SmartPongError(f"The config has a declaration that is not of {part.id}. Remove it.")
    agent.check(game)
    config = validate(RunConfig, table | {"game": game, "agent": agent})
    if config.eval_every and config.steps > MAX_EVALUATIONS * config.eval_every:
        raise SmartPongError(
            f"eval_every = {config.eval_every} gives over the limit of {MAX_EVALUATIONS:,} evaluations. It counts "
            f"steps: give at least {math.ceil(config.steps / MAX_EVALUATIONS):,}."
        )
    if config.dataset and not agent.learns_off_policy:
        raise SmartPongError(
            f"{agent_id} learns only from its own play, so it cannot use a dataset. "
            "Use dqn, qtable, or td-lambda with off_policy=true."
        )
    name = f"{game.id.rpartition(':')[2]}-{agent_id.rpartition(':')[2]}"
    return config if config.name else config.model_copy(update={"name": name[:MAX_NAME]})
