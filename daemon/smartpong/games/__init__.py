"""Batched games. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium

gymnasium.register(
    "smartpong/Pong-v0",
    entry_point="smartpong.games.to_gymnasium:SingleEnv",
    vector_entry_point="smartpong.games.to_gymnasium:BatchEnv",
    kwargs={"game": "pong"},
)
