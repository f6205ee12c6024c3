"""A run's whole config, and the one place where a table of values is checked."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    ValidationError,
)

from smartpong.config.agents import AgentConfig
from smartpong.config.base import Count, Model, Param
from smartpong.config.games import GameConfig
from smartpong.config.games.hosted import GymnasiumConfig
from smartpong.config.registry import AGENTS, GAMES, find_agent, find_game, runs_user_code
from smartpong.config.schedules import Schedule, dump_schedule, parse_schedule
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.numbers import parse_count

M = TypeVar("M", bound=Model)
Table = dict[str, Any]
MAX_NAME = 100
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
    seed: Annotated[Count, Param("Decides all chance. The same seed gives the same run.", 0, 2**31 - 1)] = 1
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
        Count, Param("CPU threads. More helps large networks, and leaves fewer cores for other runs.", 1, 256, (1, 8))
    ] = 1
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        Param("Of hidden layers. auto takes bfloat16 where the hardware computes in it, which is faster."),
    ] = "auto"
    compile: Annotated[bool, Param("Compiles the game and the learner: a slower start, then much faster steps.")] = True
    eval_episodes: Annotated[
        Count, Param("Greedy games behind the run's score. More is more exact.", 1, 10_000, (30, 256))
    ] = 100
    dataset: Annotated[
        str, Param("A file from `smartpong record`. The agent learns from it alone, and plays only to be scored.")
    ] = ""
    dataset_id: str = ""  # tells if the file is replaced
    game: SerializeAsAny[GameConfig]
    agent: SerializeAsAny[AgentConfig]

    @property
    def batch(self) -> int:
        """The agent steps in one iteration. Runs stop, and edits start, at its multiples."""
        return self.game.envs * self.agent.rollout

    @property
    def cores(self) -> int:
        return self.threads + self.game.background_threads * (not self.dataset)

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
        """With no more emulator threads than there are cores. Results do not depend on their number."""
        if self.game.background_threads <= cores:
            return self
        return self.model_copy(update={"game": self.game.model_copy(update={"emulator_threads": cores})})

    def for_acting(self) -> "RunConfig":
        """For a copy of the agent that only plays, and so needs no room for experience."""
        return self.model_copy(update={"agent": self.agent.model_copy(update={"replay": False, "batch": 1})})

    def table(self) -> Table:
        return self.model_dump(mode="json")

    def get(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return getattr(getattr(self, section) if section else self, name)


def validate(model: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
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


def complete(table: Table, folder: Path) -> Table:
    """Looks up what the game needs, such as a map file. Only for games that the user has just named."""
    values = section(table, "game")
    game_id, model = find_game(values.get("id", "pong"))
    return table | {"game": model.complete(values | {"id": game_id}, folder)}


def carried(name: str, values: Table, new_id: object) -> Table:
    """What is left of a `game` or `agent` table under another id: the keys that mean the same there, and fit."""
    try:
        old, new = (
            find_game(given or "pong")[1] if name == "game" else find_agent(given or "ppo")[1]
            for given in (values.get("id"), new_id)
        )
    except SmartPongError:
        return values  # `build` names the fault
    if old is new or "id" not in values:
        return values

    def fits(key: str) -> bool:
        if key not in old.model_fields or (field := new.model_fields.get(key)) is None:
            return False
        try:
            TypeAdapter(field.rebuild_annotation()).validate_python(values[key])
        except ValidationError:
            return False
        # One declaration means one meaning: Snake's size is not Pong's.
        return key in ("envs", "observation", "frames") or field.metadata == old.model_fields[key].metadata

    return {key: values[key] for key in values if fits(key)}


def moved(table: Table, game_id: object) -> Table:
    """A stored table on another game, which keeps its own frame skip, say."""
    game_id, model = find_game(game_id)
    if game_id.lower() == table["game"]["id"].lower():
        return table
    kept = carried("game", table["game"], game_id)
    return table | {"game": {key: kept[key] for key in kept if key not in model.own_keys} | {"id": game_id}}


def written(config: RunConfig) -> Table:
    """As a user would write it: without defaults, or what is looked up when a run is queued."""
    table = config.model_dump(
        mode="json", exclude_defaults=True, exclude={"dataset_id": True, "game": {"facts", "drawing"}}
    )
    return table | {name: {"id": getattr(config, name).id} | table[name] for name in ("game", "agent")}


def build(table: Table) -> RunConfig:
    game_values, agent_values = section(table, "game"), section(table, "agent")
    game_id, game_model = find_game(game_values.get("id", "pong"))
    agent_id, agent_model = find_agent(agent_values.get("id", "ppo"))
    game = validate(game_model, game_values | {"id": game_id}, "game.")
    agent = validate(agent_model, agent_values | {"id": agent_id}, "agent.")
    agent.check(game)
    config = validate(RunConfig, table | {"game": game, "agent": agent})
    if config.dataset and not agent.learns_off_policy:
        raise SmartPongError(
            f"{agent_id} learns only from its own play, so it cannot use a dataset. "
            "Use dqn, qtable, or td-lambda with off_policy=true."
        )
    return config if config.name else config.model_copy(update={"name": f"{game_id}-{agent_id}"})


def judged_game(config: RunConfig, named: str | None, folder: Path) -> GameConfig:
    """The game that the user named, or the run's usual judge, seen and played as the run's own was."""
    if named is None and runs_user_code(config.game.id):
        raise SmartPongError(f"This run's game is Python code. If you trust it, name it: --on {config.game.id}")
    table = moved(config.table(), named or config.game.judge)
    if table["game"]["id"] != config.game.id or runs_user_code(config.game.id):
        table = complete(table, folder)
    game = validate(find_game(table["game"]["id"])[1], table["game"] | {"envs": 1}, "game.")
    if config.agent.layout(game) != config.agent.layout(config.game):
        raise SmartPongError(f"An agent of {config.game.id} cannot play {game.id}: it sees or acts in another way.")
    return game
