"""The Python that makes the env which an exported policy plays."""

from typing import Any

import gymnasium

from smartpong.config.games import GameConfig
from smartpong.config.games.external import GymnasiumConfig
from smartpong.config.games.pong import AnyPongConfig
from smartpong.games import GYMNASIUM_IDS
from smartpong.games.external.atari import atari_options


def _call(function: str, first: str, keywords: dict[str, Any]) -> str:
    return f"{function}({', '.join([first, *(f'{name}={value!r}' for name, value in keywords.items())])})"


def _make(game_id: str, keywords: dict[str, Any]) -> str:
    return _call("gymnasium.make", repr(game_id), keywords)


def _atari(game: AnyPongConfig | GymnasiumConfig) -> str:
    unusual = game.unusual_settings()
    options = {"obs_type": "grayscale" if game.stack else "ram"} | unusual.get("options", {})
    options |= atari_options(unusual.get("frameskip"), unusual.get("sticky"))
    if isinstance(game, GymnasiumConfig) and game.native:
        skip = game.frameskip or gymnasium.spec(game.id).kwargs["frameskip"]
        if skip > 1:  # training saw the brighter of a step's last two frames
            return _call(
                "gymnasium.wrappers.MaxAndSkipObservation", _make(game.id, options | {"frameskip": 1}), {"skip": skip}
            )
    return _make(game.evaluation_id, options)


def _plain(game: GymnasiumConfig) -> str:
    limit = {"max_episode_steps": game.max_steps} if game.max_steps else {}
    env = _make(game.id, game.options | limit)
    wrappers = list(game.wrappers)
    if game.facts.is_flattened:
        wrappers.append({"id": "FlattenObservation"})
    for wrapper in wrappers:
        module, _, name = str(wrapper["id"]).rpartition(":")
        keywords = {key: value for key, value in wrapper.items() if key != "id"}
        env = _call(f"{module or 'gymnasium.wrappers'}.{name}", env, keywords)
    without = f", without {' and '.join(game.facts.left_out)}" if game.facts.left_out else ""
    return env + without + (", and then its action mask" if game.masked else "")


def what_it_takes(game: GameConfig) -> str:
    if isinstance(game, GymnasiumConfig):
        return _atari(game) if game.is_atari else _plain(game)
    if isinstance(game, AnyPongConfig):
        return _atari(game)
    if game.id not in GYMNASIUM_IDS:
        return game.id
    settings = game.model_dump(mode="json", exclude_defaults=True, exclude={"id", "envs", "drawing"})
    return _make(GYMNASIUM_IDS[game.id], settings)
