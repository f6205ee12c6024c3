"""Batched games. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium

GYMNASIUM_IDS = {
    "pong": "smartpong/Pong-v0",
    "classic": "smartpong/ClassicPong-v0",
    "snake": "smartpong/Snake-v0",
    "car": "smartpong/Car-v0",
}

for game, gymnasium_id in GYMNASIUM_IDS.items():
    gymnasium.register(
        gymnasium_id,
        entry_point="smartpong.games.gymnasium_envs:SingleEnv",
        vector_entry_point="smartpong.games.gymnasium_envs:BatchEnv",
        kwargs={"game": game},
    )
