"""The games and learners that a config can name."""

import re

from smartpong.config.agents import AgentConfig, RandomConfig, policy, value
from smartpong.config.games import GameConfig, car, classic, hosted, pong, snake
from smartpong.core.errors import SmartPongError, unknown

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


def find_agent(given: object) -> tuple[str, type[AgentConfig]]:
    """The id as it is registered, and its model. Letter case does not matter."""
    name = str(given).strip().lower()
    if name not in AGENTS:
        raise unknown("agent", str(given), AGENTS)
    return name, AGENTS[name]


def find_game(given: object) -> tuple[str, type[GameConfig]]:
    """Like `find_agent`. Any other id with a version or a module is left for Gymnasium to find."""
    text = str(given).strip()
    for name, model in (GAMES | dict.fromkeys(pong.EMULATED_IDS, pong.EmulatedPongConfig)).items():
        if name.lower() == text.lower():
            return name, model
    if re.fullmatch(r"[\w./-]{1,100}-[vV]\d{1,9}|[\w.]{1,100}:[\w./-]{1,100}", text):
        return text, hosted.GymnasiumConfig
    raise SmartPongError(f"{unknown('game', text, [*GAMES, *EXAMPLES])} Any other Gymnasium id needs its version too.")


def game_label(game_id: str) -> str:
    model = GAMES.get(game_id, pong.EmulatedPongConfig if game_id in pong.EMULATED_IDS else GameConfig)
    return f"{game_id} ({model.nature})" if model.nature else game_id


def runs_user_code(game_id: str) -> bool:
    """Whether making the game imports a module that the id names."""
    return ":" in game_id
