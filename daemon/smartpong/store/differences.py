"""What tells apart the runs that share a name."""

from collections import Counter
from typing import Any

from smartpong.config.games import CORE_KEYS
from smartpong.config.tables import LOOKED_UP
from smartpong.config.text import brief_text
from smartpong.store.runs import Run

MAX_KEYS = 3  # with more, only those that tell some runs apart are named
MAX_VALUE = 30
IDS = {"game.id": "game", "agent.id": "agent"}
UNSAID = {"name", "seed", "pace", "code", "dataset_id", *CORE_KEYS, *LOOKED_UP}


def _settings(run: Run) -> dict[str, Any]:
    table = run.table()
    settings = {"game.id": table["game"]["id"], "agent.id": table["agent"]["id"]}
    for prefix, values in (("agent.", table.pop("agent")), ("game.", table.pop("game")), ("", table)):
        settings |= {prefix + key: value for key, value in values.items() if key not in UNSAID}
    return settings


def _differing_keys(configs: list[dict[str, Any]]) -> list[str]:
    shared = [key for key in configs[0] if all(key in config for config in configs)]
    return [key for key in shared if any(config[key] != configs[0][key] for config in configs)]


def _telling_keys(configs: list[dict[str, Any]], differing: list[str]) -> list[str]:
    if len(differing) <= MAX_KEYS and not IDS.keys() & differing:
        return differing
    keys: list[str] = []
    kinds = 1
    for key in differing:
        with_it = len({repr([config[one] for one in (*keys, key)]) for config in configs})
        if with_it > kinds:
            keys.append(key)
            kinds = with_it
    return keys


def differences(runs: list[Run]) -> list[str]:
    """For each run, such as `lam=0 seed=2`.

    +2 counts further differences from the first run. Runs that differ in nothing get the start of their id.
    """
    if len(runs) == 1:
        return [""]
    by_hash = {run.config_hash: run for run in runs}  # so that a config with many seeds is read once
    configs = {key: _settings(run) for key, run in by_hash.items()}
    first = configs[runs[0].config_hash]
    differing = _differing_keys(list(configs.values()))
    keys = _telling_keys(list(configs.values()), differing)
    has_seeds = len({run.seed for run in runs}) > 1
    texts = []
    for run in runs:
        values = configs[run.config_hash]
        words = [f"{IDS.get(key, key.rpartition('.')[2])}={brief_text(values[key])[:MAX_VALUE]}" for key in keys]
        if unnamed := sum(values[key] != first[key] for key in differing if key not in keys):
            words.append(f"+{unnamed}")
        texts.append(" ".join([*words, f"seed={run.seed}"] if has_seeds else words))
    counts = Counter(texts)
    return [
        text if counts[text] == 1 else f"{text} #{run.run_id[:4]}".strip()
        for text, run in zip(texts, runs, strict=True)
    ]
