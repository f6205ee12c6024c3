"""The games and learners that a config can name."""

from typing import TypeVar

from smartpong.config import agents, games
from smartpong.config.base import Model
from smartpong.core.errors import unknown

M = TypeVar("M", bound=Model)

GAMES: dict[str, type[games.GameConfig]] = {
    "pong": games.PongConfig,
    "ALE/Pong-v5": games.EmulatedPongConfig,
}
AGENTS: dict[str, type[agents.AgentConfig]] = {
    "ppo": agents.PPOConfig,
    "a2c": agents.A2CConfig,
    "reinforce": agents.ReinforceConfig,
    "dqn": agents.DQNConfig,
    "td-lambda": agents.TDLambdaConfig,
    "qtable": agents.QTableConfig,
    "random": agents.RandomConfig,
}


def look_up(what: str, registry: dict[str, type[M]], given: object) -> tuple[str, type[M]]:
    """The id as it is registered, and its model. Letter case does not matter."""
    for name, model in registry.items():
        if name.lower() == str(given).strip().lower():
            return name, model
    raise unknown(what, str(given), registry)


def game_label(game_id: str) -> str:
    nature = GAMES[game_id].nature if game_id in GAMES else ""
    return f"{game_id} ({nature})" if nature else game_id
