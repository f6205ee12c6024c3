"""Checks changes to a run that already exists."""

from collections.abc import Mapping
from typing import Any

from smartpong.config.params import full_key, live_keys
from smartpong.config.run import RunConfig, build
from smartpong.config.sources import keys_of, override


def changed(config: RunConfig, values: Mapping[str, Any]) -> tuple[RunConfig, dict[str, Any]]:
    """The config with `values` laid over it, and those values by their full key, as they are stored."""
    table = override(config.table(), values)
    result = build(table)
    keys, listed_by = keys_of(table)
    stored, checked = result.table(), {}
    for given in values:
        key = f"{given}.id" if given in ("game", "agent") else full_key(given, keys, listed_by=listed_by)
        section, _, name = key.rpartition(".")
        checked[key] = stored[section][name] if section else stored[name]
    return result, checked


def fixed_keys(config: RunConfig, keys: Mapping[str, Any]) -> list[str]:
    """Those of `keys` that cannot change while a run goes on."""
    live = live_keys(config)
    return [key for key in keys if key not in live]
