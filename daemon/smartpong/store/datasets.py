"""Recorded play, as a Parquet file of the user's. A row is a step, and the next row shows what followed it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from smartpong.config.games import CORE_KEYS, GameConfig
from smartpong.core.errors import SmartPongError
from smartpong.core.files import whole_file
from smartpong.store.parts import METADATA_KEY
from smartpong.store.tables import FORMAT_VERSION

MAX_BYTES = 8_000_000_000
FLAGS = ("stop", "ended", "valid")
COLUMNS = ("observation", "action", "reward", *FLAGS)


def _game_settings(game: GameConfig) -> dict[str, object]:
    """What a learner's game must share with the recorded one. Its rewards, say, are in the file."""
    left_out = {"id", "envs", "facts", "map", "declaration", "eval_epsilon", *CORE_KEYS}
    settings = game.model_dump(mode="json", exclude=left_out)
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
    with whole_file(out) as staged:
        pq.write_table(table, staged, compression="zstd", write_page_checksum=True)


def _check_origin(path: Path, stored: bytes, game: GameConfig) -> None:
    """Of a file that `smartpong record` made. pandas and other writers drop this metadata."""
    try:
        metadata = json.loads(stored)
        version, recorded = metadata["format"], metadata["senses"]
    except (KeyError, TypeError, ValueError):
        raise SmartPongError(f"{path} is not a dataset, or it is damaged.") from None
    if version > FORMAT_VERSION:
        raise SmartPongError(f"{path} has format version {version}. Upgrade SmartPong.")
    for name, own in _game_settings(game).items():
        if recorded.get(name, own) != own:
            raise SmartPongError(
                f"{path} was recorded with {name} {recorded[name]!s:.60}, and this run has {own!s:.60}."
            )


def _open(path: Path, game: GameConfig) -> pq.ParquetFile:
    if not path.is_file():
        raise SmartPongError(f"There is no dataset {path}. `smartpong record RUN` makes one.")
    try:
        file = pq.ParquetFile(path, page_checksum_verification=True)
    except (pa.ArrowException, OSError):
        raise SmartPongError(f"{path} is not a dataset in Parquet, or it is damaged.") from None
    if missing := [name for name in COLUMNS if name not in file.schema_arrow.names]:
        raise SmartPongError(f"{path} has no column {', '.join(missing)}. A dataset has {', '.join(COLUMNS)}.")
    if stored := (file.schema_arrow.metadata or {}).get(METADATA_KEY):
        _check_origin(path, stored, game)
    _check_rows(game, file.metadata.num_rows)
    return file


def _refuse_rows(path: Path, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        raise SmartPongError(f"{path}, row {faulty.argmax():,} (counting from 0): {fault}.")


def _numbers(path: Path, file: pq.ParquetFile, name: str) -> np.ndarray:
    """A column as (rows, values)."""
    try:
        values = file.read([name])[name].combine_chunks()
    except (pa.ArrowException, OSError):
        raise SmartPongError(f"{path} is damaged.") from None
    rows = len(values)
    while hasattr(values, "flatten") and not pa.types.is_struct(values.type):
        lengths = pc.list_value_length(values)
        if lengths.null_count or len(lengths.unique()) > 1:
            raise SmartPongError(f"{path}: not every row's {name} has the same length.")
        values = values.flatten()
    if not any(is_kind(values.type) for is_kind in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)):
        raise SmartPongError(f"{path}: {name} must hold numbers, not {values.type}.")
    is_missing = values.is_null().to_numpy(zero_copy_only=False) if values.null_count else np.zeros(rows, bool)
    _refuse_rows(path, np.any(is_missing.reshape(rows, -1), axis=1), f"its {name} is missing or NaN")
    numbers = values.to_numpy(zero_copy_only=False, writable=True).reshape(rows, -1)
    _refuse_rows(path, ~np.isfinite(numbers).all(1), f"its {name} is NaN or infinite")
    return numbers


def _read_steps(path: Path, file: pq.ParquetFile, game: GameConfig) -> dict[str, np.ndarray]:
    """All but the observations, checked."""
    columns = {}
    for name in COLUMNS[1:]:
        numbers = _numbers(path, file, name)
        if numbers.shape[1] != 1:
            raise SmartPongError(f"{path}: each row must have one {name}, not {numbers.shape[1]}.")
        columns[name] = numbers[:, 0]
    actions = len(game.action_names)
    _refuse_rows(path, ~np.isin(columns["action"], range(actions)), f"its action is not from 0 to {actions - 1}")
    columns["action"] = columns["action"].astype(np.int64)
    for name in FLAGS:
        _refuse_rows(path, ~np.isin(columns[name], (0, 1)), f"its {name} is not true or false")
        columns[name] = columns[name] > 0
    stop, ended, valid = (columns[name] for name in FLAGS)
    _refuse_rows(
        path,
        (valid & ended & ~stop)[:-1] & valid[1:],
        "it has ended and not stop, so the next row must hold the episode's last observation, with valid false",
    )
    if valid[-1] and not stop[-1]:  # nothing shows what followed it
        ended[-2:] = True
        valid[-1] = False
    return columns


def _digest(path: Path, file: pq.ParquetFile) -> str:
    """Of the footer, then of the whole file. Some stored runs have only the first half."""
    with path.open("rb") as stream:
        whole = hashlib.file_digest(stream, "sha256")
    return hashlib.sha256(str(file.metadata.to_dict()).encode()).hexdigest()[:16] + whole.hexdigest()[:16]


def fingerprint(path: Path, game: GameConfig) -> str:
    """Checks all but the observations, which may be large. The result tells if the file is later replaced."""
    file = _open(path, game)
    _read_steps(path, file, game)
    return _digest(path, file)


def read(path: Path, game: GameConfig, expected: str) -> dict[str, np.ndarray]:
    """The observations are flat: (rows, values)."""
    file = _open(path, game)
    if not _digest(path, file).startswith(expected):
        raise SmartPongError(f"{path} has changed since the run was queued. Put the first one back, or start anew.")
    return _read_steps(path, file, game) | {"observation": _numbers(path, file, "observation")}
