"""The games and learners that a config can name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smartpong.config.agents import AgentConfig, RandomConfig, policy, value
from smartpong.config.declared_models import declared_model
from smartpong.config.games import GameConfig, car, classic, external, pong, snake
from smartpong.config.probes import probe_class
from smartpong.config.text import as_text
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.user_code import check_reference, is_reference

GAMES: dict[str, type[GameConfig]] = {
    "pong": pong.PongConfig,
    "classic": classic.ClassicConfig,
    "snake": snake.SnakeConfig,
    "car": car.CarConfig,
    "ALE/Pong-v5": pong.EmulatedPongConfig,
}
AGENTS: dict[str, type[AgentConfig]] = {
    "ppo": policy.PPOConfig,
    "a2c": policy.A2CConfig,
    "reinforce": policy.ReinforceConfig,
    "dqn": value.DQNConfig,
    "td-lambda": value.TDLambdaConfig,
    "qtable": value.QTableConfig,
    "random": RandomConfig,
}
EXAMPLES = ("CartPole-v1", "ALE/Breakout-v5")


def find_agent(values: Mapping[str, Any]) -> tuple[str, type[AgentConfig]]:
    """An `agent` table's id as it is registered, and its model. Letter case does not matter in a built-in id."""
    given = str(values.get("id", "ppo")).strip()
    if is_reference(given) and values.get("declaration"):
        return given, declared_model(values["declaration"])
    if given.lower() not in AGENTS:
        raise SmartPongError(f"{unknown('agent', given, AGENTS)} A new run can also name your own, as module:Class.")
    return given.lower(), AGENTS[given.lower()]


def find_game(values: Mapping[str, Any]) -> tuple[str, type[GameConfig]]:
    """Like `find_agent`. Any other id with a version or a module is left for Gymnasium to find."""
    given = str(values.get("id", "pong")).strip()
    if is_reference(given):
        check_reference(given)
        return given, declared_model(values["declaration"]) if values.get("declaration") else external.GymnasiumConfig
    for name, model in (GAMES | dict.fromkeys(pong.EMULATED_IDS, pong.EmulatedPongConfig)).items():
        if name.lower() == given.lower():
            return name, model
    if re.fullmatch(r"[\w./-]{1,100}-[vV]\d{1,9}", given):
        return given, external.GymnasiumConfig
    raise SmartPongError(f"{unknown('game', given, [*GAMES, *EXAMPLES])} Any other Gymnasium id needs its version too.")


def find_model(section: str, values: Mapping[str, Any]) -> type[GameConfig] | type[AgentConfig]:
    return find_game(values)[1] if section == "game" else find_agent(values)[1]


def names_a_class(section: str, given: object) -> bool:
    """Whether the id can be that of a user's learner or tensor game. Only a probe can tell it from a Gymnasium id."""
    text = str(given).strip()
    return is_reference(text) and (section == "agent" or text.partition(":")[2].isidentifier())


def with_declaration(section: str, values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """An `agent` or `game` table, with what its class declares if it names a user's. This runs the user's code."""
    if not names_a_class(section, values.get("id")):
        return values
    reference = str(values["id"]).strip()
    declaration = probe_class(reference, folder)["declaration"]
    found = declaration["section"] if declaration else "game"
    if found != section:
        raise SmartPongError(f"{reference} is no {section}. Name it as {found}={reference}.")
    return values | {"id": reference, "declaration": declaration}


def game_variant(game: GameConfig) -> str:
    """Scores can be compared where this is equal."""
    settings = (f"{key}={as_text(value)}" for key, value in game.unusual_settings().items())
    return " ".join([game_label(game.id), *settings])


def builtin_game(game_id: str) -> type[GameConfig]:
    """For what a listing shows. Any other game has the base's values."""
    return GAMES.get(game_id, pong.EmulatedPongConfig if game_id in pong.EMULATED_IDS else GameConfig)


def game_label(game_id: str) -> str:
    nature = builtin_game(game_id).nature
    return f"{game_id} ({nature})" if nature else game_id
