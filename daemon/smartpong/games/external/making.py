"""One copy of a Gymnasium game, with its wrappers and its time limit."""

import random
from collections.abc import Iterable
from typing import Any

import ale_py
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from smartpong.config.games.external import DEFAULT_LIMIT, Wrapper
from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.user_code import import_module, is_reference, module_of

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

MAKING_SEED = 1  # for all copies, so that what a game draws as it is made, such as a maze, is the same in each

Env = gymnasium.Env[Any, Any]


def seed_global_rngs(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def import_modules(names: Iterable[str]) -> None:
    """What a module draws as it is imported, such as a maze, is the same in every process."""
    seed_global_rngs(0)
    for name in filter(is_reference, names):
        import_module(module_of(name))


def spec_of(game_id: str) -> EnvSpec:
    """The module of a `module:Id` must have been imported."""
    return gymnasium.spec(game_id.rpartition(":")[2])


def _wrapper(name: str) -> Any:
    module_name, _, attribute = name.rpartition(":")
    module = import_module(module_name) if module_name else gymnasium.wrappers
    found = getattr(module, attribute, None)
    if not callable(found):
        raise unknown(
            f"wrapper in {module.__name__} called", attribute, [name for name in dir(module) if name[0].isupper()]
        )
    return found


def make_env(
    game_id: str, options: dict[str, Any], limit: int | None, wrappers: Iterable[Wrapper] = (), checked: bool = False
) -> Env:
    """`limit` replaces the game's own time limit. Its module must have been imported."""
    name = game_id.rpartition(":")[2]
    keywords: dict[str, Any] = {"disable_env_checker": not checked} | options
    if limit:
        keywords["max_episode_steps"] = limit
    env = gymnasium.make(name, **keywords)
    has_limit = isinstance(env.unwrapped, ale_py.AtariEnv) or (env.spec and env.spec.max_episode_steps)
    if not has_limit:
        env = gymnasium.wrappers.TimeLimit(env, DEFAULT_LIMIT)
    for wrapper in wrappers:
        env = _wrapper(str(wrapper["id"]))(env, **{key: value for key, value in wrapper.items() if key != "id"})
        if not isinstance(env, gymnasium.Env):
            raise SmartPongError(f"The wrapper {wrapper['id']} gave a {type(env).__name__}, and not an env.")
    return env
