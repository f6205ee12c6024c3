"""What a Gymnasium game is like. It needs no torch, and so is quick."""

from typing import Any

import ale_py
import gymnasium
import numpy as np

from smartpong.core.user_code import import_module
from smartpong.games.external.spaces import describe
from smartpong.probes.answering import answer_with

gymnasium.register_envs(ale_py)


def probe(given: str, options: dict[str, Any]) -> dict[str, Any]:
    module, _, name = given.rpartition(":")
    if module:
        import_module(module)
    name = next((known for known in gymnasium.registry if known.lower() == name.lower()), name)
    game_id = f"{module}:{name}" if module else name
    with gymnasium.make(name, **options) as env:
        facts = describe(env, game_id) | {"steps_per_second": env.metadata.get("render_fps") or 15}
        env.reset(seed=0)
        env.step(facts["first_action"])  # Gymnasium's checker says what is wrong with a game's first step
        if isinstance(env.unwrapped, ale_py.AtariEnv):
            frameskip = (gymnasium.spec(name).kwargs | options)["frameskip"]
            varying = not isinstance(frameskip, int)
            facts |= {"kind": "atari", "shape": [128], "varying_frameskip": varying, "low": [], "high": []}
            facts["actions"] = [meaning.lower() for meaning in env.unwrapped.get_action_meanings()]
            facts["steps_per_second"] = 60 / (np.mean(range(*frameskip)) if varying else frameskip)
    return {"id": game_id, "facts": facts}


if __name__ == "__main__":
    answer_with(probe)
