"""Batched games. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium

for name, game in {"Pong": "pong", "ClassicPong": "classic", "Snake": "snake", "Car": "car"}.items():
    gymnasium.register(
        f"smartpong/{name}-v0",
        entry_point="smartpong.games.gymnasium_envs:SingleEnv",
        vector_entry_point="smartpong.games.gymnasium_envs:BatchEnv",
        kwargs={"game": game},
    )
