"""What a Gymnasium game is like, from a little random play. It needs no torch, and so is quick."""

import copy
import math
import re
import statistics
import time
from importlib import metadata
from typing import Any

import gymnasium
import numpy as np

from smartpong.config.games.facts import EnvFacts
from smartpong.core.errors import SmartPongError
from smartpong.games.external import spaces
from smartpong.games.external.making import MAKING_SEED, Env, import_modules, make_env, seed_global_rngs, spec_of
from smartpong.games.external.row_env import read_reward
from smartpong.probes.answering import answer_with

# It plays until it has made some steps and used some seconds: (steps, seconds).
ENOUGH = ((1000, 0), (32, 1), (1, 20))
ATARI_STEPS = 1
DEFAULT_SPEED = 15
NOT_FOR_THE_EMULATOR = {"obs_type", "sound_obs"}  # with such options an Atari game is played as any other


def _package_with(name: str) -> str:
    """The installed package that needs Gymnasium, and whose source registers this id. Empty if there is none."""
    registration = re.compile(rf"""(register\(\s*|id\s*=\s*)["']{re.escape(name)}["']""".encode(), re.IGNORECASE)
    for package in metadata.distributions():
        if any(need.lower().startswith("gymnasium") for need in package.requires or ()):
            for file in package.files or ():
                if file.name == "__init__.py" and registration.search(file.read_binary()):
                    return ".".join(file.parts[:-1])
    return ""


def _registered(name: str) -> str | None:
    return next((known for known in gymnasium.registry if known.lower() == name.lower()), None)


def _find(given: str) -> str:
    """The id as it is registered, after the module that does so."""
    module, _, name = given.rpartition(":")
    if not module and not _registered(name):
        module = _package_with(name)
    import_modules([f"{module}:{name}"] if module else [])
    name = _registered(name) or name
    return f"{module}:{name}" if module else name


class RandomPlay:
    def __init__(self, env: Env, actions: dict[str, Any], reads_mask: bool, most_steps: float) -> None:
        self.observations: list[Any] = []
        self.reads_mask = reads_mask
        self.has_action_mask = False
        self.seconds: list[float] = []  # of each step
        generator = np.random.default_rng(0)
        self.began = time.monotonic()
        observation, info = env.reset(seed=0)
        is_over = False
        while len(self.seconds) < most_steps and not self._is_enough():
            legal = self._see(env, observation, info, len(actions["actions"]))
            action = actions["first_action"] + int(generator.choice(np.flatnonzero(legal)))
            began = time.perf_counter()
            if is_over:
                observation, info = env.reset()
                is_over = False
            else:
                observation, reward, terminated, truncated, info = env.step(action)
                is_over = terminated or truncated
                if not math.isfinite(read_reward(reward)):
                    raise SmartPongError(f"The game's reward is {reward}.")
            self.seconds.append(time.perf_counter() - began)
        self._see(env, observation, info, len(actions["actions"]))

    def _is_enough(self) -> bool:
        return any(len(self.seconds) >= steps and time.monotonic() - self.began >= seconds for steps, seconds in ENOUGH)

    def _see(self, env: Env, observation: Any, info: Any, actions: int) -> np.ndarray:
        self.observations.append(copy.deepcopy(observation))  # a game may change it in place
        mask = spaces.find_action_mask(env, observation, info) if self.reads_mask else None
        self.has_action_mask |= mask is not None
        return spaces.read_action_mask(mask, actions)


def _drawing_facts(env: Env) -> dict[str, Any]:
    speed = env.metadata.get("render_fps")
    has_speed = isinstance(speed, int | float) and 0 < speed < math.inf
    can_draw = "rgb_array" in (env.metadata.get("render_modes") or ())
    return {"steps_per_second": speed if has_speed else DEFAULT_SPEED, "can_draw": can_draw}


def _atari_facts(env: Any) -> dict[str, Any]:
    frameskip = env.spec.kwargs["frameskip"]
    varies = not isinstance(frameskip, int)
    return {
        "kind": "atari",
        "shape": [128],
        "actions": [meaning.lower() for meaning in env.unwrapped.get_action_meanings()],
        "varying_frameskip": varies,
        "steps_per_second": 60 / (np.mean(range(*frameskip)) if varies else frameskip),
        "screen": env.unwrapped.ale.getScreenDims(),
    }


def probe(given: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` has the game's `options`, `wrappers` and `action_mask`."""
    game_id = _find(given)
    classes = [game_id, *(wrapper["id"] for wrapper in arguments["wrappers"])]
    import_modules(classes)
    seed_global_rngs(MAKING_SEED)
    # Gymnasium's checker says what is wrong with a game's first step.
    with make_env(game_id, arguments["options"], None, arguments["wrappers"], checked=True) as env:
        facts = spaces.describe_actions(env.action_space, game_id)
        spec = spec_of(game_id)
        is_changed = arguments["wrappers"] or spec.additional_wrappers or NOT_FOR_THE_EMULATOR & {*arguments["options"]}
        is_atari = spec.entry_point == "ale_py.env:AtariEnv" and not is_changed
        play = RandomPlay(env, facts, arguments["action_mask"], ATARI_STEPS if is_atari else math.inf)
        if is_atari:
            facts |= _atari_facts(env)
        else:
            facts |= spaces.describe_observations(env.observation_space, play.observations, game_id)
            facts |= _drawing_facts(env) | {"has_action_mask": play.has_action_mask}
    described = EnvFacts(**facts).model_dump(mode="json")
    return {"id": game_id, "facts": described, "step_seconds": statistics.median(play.seconds), "classes": classes}


if __name__ == "__main__":
    answer_with(probe)
