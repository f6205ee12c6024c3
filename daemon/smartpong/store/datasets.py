"""Recorded play, as a Parquet file of the user's. A row is a step, and the next row shows what followed it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from smartpong.config.games import GameConfig
from smartpong.core.errors import SmartPongError
from smartpong.store.parts import METADATA_KEY
from smartpong.store.tables import FORMAT_VERSION

MAX_BYTES = 8_000_000_000
FLAGS = ("stop", "ended", "valid")
COLUMNS = ("observation", "action", "reward", *FLAGS)


def _game_settings(game: GameConfig) -> dict[str, object]:
    """What a learner's game must share with the recorded one. Its rewards, say, are in the file."""
    settings = game.model_dump(mode="json", exclude={"id", "envs", "emulator_threads", "facts", "map", "declaration"})
    return {"game": game.id, "shape": list(game.shape)} | {f"game.{name}": value for name, value in settings.items()}


def _check_rows(game: GameConfig, rows: int) -> None:
    most = MAX_BYTES // (max(1, game.stack) * game.stored_bytes + 24)
    if not 2 <= rows <= most:
        raise SmartPongError(f"A dataset of this game has from 2 to {most:,} steps, not {rows:,}.")


def check_size(game: GameConfig, rows: int, out: Path) -> None:
    """Before any play is recorded."""
    _check_rows(game, rows)
    if out.exists() or not out.parent.is_dir():
        raise SmartPongError(f"{out} {'exists already' if out.exists() else 'is in no folder'}. Give another file.")


def write(out: Path, game: GameConfig, columns: Mapping[str, np.ndarray]) -> None:
    observation = columns["observation"]
    arrays = {name: columns[name] > 0 if name in FLAGS else columns[name] for name in COLUMNS}
    arrays["observation"] = pa.FixedSizeListArray.from_arrays(observation.reshape(-1), observation[0].size)
    metadata = {"format": FORMAT_VERSION, "senses": _game_settings(game), "stored_shape": observation.shape[1:]}
    table = pa.table(arrays, metadata={METADATA_KEY: json.dumps(metadata)})
    pq.write_table(table, out, compression="zstd", write_page_checksum=True)


def _open(path: Path, game: GameConfig) -> tuple[pq.ParquetFile, list[int]]:
    if not path.is_file():
        raise SmartPongError(f"There is no dataset {path}. `smartpong record RUN` makes one.")
    try:
        file = pq.ParquetFile(path, page_checksum_verification=True)
        metadata = json.loads(file.schema_arrow.metadata[METADATA_KEY])
        version, recorded, shape = metadata["format"], metadata["senses"], metadata["stored_shape"]
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise SmartPongError(f"{path} is not a dataset that `smartpong record` made, or it is damaged.") from None
    if version > FORMAT_VERSION:
        raise SmartPongError(f"{path} has format version {version}. Upgrade SmartPong.")
    for name, own in _game_settings(game).items():
        if recorded.get(name, own) != own:
            raise SmartPongError(
                f"{path} was recorded with {name} {recorded[name]!s:.60}, and this run has {own!s:.60}."
            )
    _check_rows(game, file.metadata.num_rows)
    return file, shape


def fingerprint(path: Path, game: GameConfig) -> str:
    """Checks that the file suits the game, from its footer alone, which also tells if it is later replaced."""
    return hashlib.sha256(str(_open(path, game)[0].metadata.to_dict()).encode()).hexdigest()[:16]


def read(path: Path, game: GameConfig, expected: str) -> dict[str, np.ndarray]:
    if fingerprint(path, game) != expected:
        raise SmartPongError(f"{path} has changed since the run was queued. Put the first one back, or start anew.")
    file, shape = _open(path, game)
    try:
        table = file.read(list(COLUMNS))
    except (pa.ArrowException, OSError):
        raise SmartPongError(f"{path} is damaged.") from None
    columns = {name: np.array(table[name].to_numpy()) for name in COLUMNS[1:]}
    return columns | {"observation": np.array(table["observation"].combine_chunks().flatten()).reshape(-1, *shape)}
