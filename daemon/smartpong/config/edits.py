"""Checks changes to a run that already exists."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from smartpong.config.params import full_key, live_keys
from smartpong.config.registry import with_declaration
from smartpong.config.run import RunConfig, build
from smartpong.config.sources import dotted, keys_of, override
from smartpong.config.tables import complete_code, complete_game, moved


class Folders(NamedTuple):
    files: Path  # maps are relative to it
    code: Path  # a user's modules are in it


def named_game(values: Mapping[str, Any]) -> str | None:
    return str(dotted(values).get("game.id", "")).strip() or None


def changed(
    config: RunConfig, values: Mapping[str, Any], folders: Folders | None = None
) -> tuple[RunConfig, dict[str, Any]]:
    """The config with `values` laid over it, and those values by their full key, as they are stored.

    Only with `folders` is anything looked up: a new game, map or set of options, and a user's code.
    """
    code_folder = folders.code if folders else None
    before = config.table()
    if code_folder:  # the file may have gained parameters
        before["agent"] = with_declaration("agent", before["agent"], code_folder)
        if config.game.declaration and not named_game(values):
            before["game"] = with_declaration("game", before["game"], code_folder)
    table = override(moved(before, named_game(values) or config.game.id, code_folder), values, code_folder)
    if folders:
        names_a_map = any(key.strip().lower() in ("map", "game.map") for key in dotted(values))
        if names_a_map or any(
            table["game"].get(key) != before["game"].get(key) for key in ("id", "options", "wrappers", "action_mask")
        ):
            table = complete_game(table, folders.files)
        table = complete_code(table, folders.code)
    result = build(table)
    keys, listed_by = keys_of(table)
    stored = result.table()
    checked = {}
    for given in dotted(values):
        key = full_key(given, keys, listed_by=listed_by)
        section, _, name = key.rpartition(".")
        checked[key] = stored[section][name] if section else stored[name]
    return result, checked


def fixed_keys(config: RunConfig, keys: Mapping[str, Any]) -> list[str]:
    """Those of `keys` that cannot change while a run goes on."""
    live = live_keys(config)
    return [key for key in keys if key not in live]
