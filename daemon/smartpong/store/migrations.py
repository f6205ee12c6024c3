"""Stored configs of earlier releases, with the rules that those runs were trained under written out."""

from typing import Any

from smartpong.config.games.pong import EMULATED_IDS, NOT_STICKY
from smartpong.config.run import Table

TABLE_BINS, TABLE_AXES = 10, 8


def _table_axes(facts: Table) -> Table:
    if facts["kind"] == "index":
        return {"index": (0, -0.5, facts["shape"][0] - 0.5, facts["shape"][0])}
    ends = list(zip(facts["low"], facts["high"], strict=True))
    if len(ends) > TABLE_AXES or not all(low is not None and high is not None and low < high for low, high in ends):
        return {}
    return {f"value_{column}": (column, low, high, TABLE_BINS) for column, (low, high) in enumerate(ends)}


def _facts(old: Table) -> Table:
    facts: dict[str, Any] = {key: old[key] for key in ("kind", "shape", "actions", "first_action", "steps_per_second")}
    facts |= {"varying_frameskip": old["varying_frameskip"], "axes": _table_axes(old), "keeps_own_limit": True}
    facts["can_draw"] = True
    shape = old["shape"]
    if old["kind"] == "index":
        facts["parts"] = [{"shape": (), "counts": shape, "starts": [old["first_index"]]}]
    elif old["kind"] == "numbers":
        facts |= {"parts": [{"shape": shape}], "is_flattened": True}
    elif old["kind"] == "image":
        is_first = old.get("channels_first", False)
        facts["parts"] = [{"shape": shape if is_first else [*shape[1:], shape[0]]}]
        facts |= {"image_axes": (0, 1, 2) if is_first else (2, 0, 1), "is_bytes": True}
        facts["brightest"] = old.get("brightest", 255)
    return facts


def migrated_game(game: Table) -> Table:
    """Up to 0.4.0, masks were ignored, and Atari games had no random start, serve or epsilon in evaluation."""
    if "noop_max" in game:
        return game
    if "facts" in game:
        plain = (
            {"noop_max": 0, "fire_reset": False, "eval_epsilon": 0}
            if game["facts"]["kind"] == "atari"
            else {"action_mask": False}
        )
        return game | plain | {"facts": _facts(game["facts"])}
    if game["id"] in EMULATED_IDS and (game["sticky"] == 0 or (game["sticky"] is None and game["id"] in NOT_STICKY)):
        return game | {"noop_max": 0}
    return game


def migrated(config: Table) -> Table:
    return config | {"game": migrated_game(config["game"])}
