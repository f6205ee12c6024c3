"""`python -m smartpong.games.probe ID OPTIONS FOLDER`: prints, as JSON, what a Gymnasium game is like."""

import importlib
import json
import os
import sys
from typing import Any

import ale_py
import gymnasium
import numpy as np

from smartpong.core.errors import SmartPongError
from smartpong.games.consoles import look_in
from smartpong.games.spaces import describe


def probe(given: str, options: dict[str, Any], folder: str) -> dict[str, Any]:
    module, _, name = given.rpartition(":")
    if module:
        look_in(folder)
        importlib.import_module(module)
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


def main() -> None:
    # The game may print, so the answer gets a descriptor of its own.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        try:
            answer = probe(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3])
        except SmartPongError as error:
            answer = {"error": str(error)}
        except Exception as error:
            answer = {"error": f"The game {sys.argv[1]} cannot be made: {type(error).__name__}: {str(error)[:300]}"}
        json.dump(answer, out)


if __name__ == "__main__":
    main()
