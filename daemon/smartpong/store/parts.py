"""Writing and reading one Parquet file, so that a reader sees all of it or none."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from smartpong.core.errors import DamagedFile, DiskError, SmartPongError
from smartpong.core.home import Home
from smartpong.store.tables import FORMAT_VERSION, SCHEMAS

METADATA_KEY = b"smartpong"
NUMBERED = re.compile(r"([0-9]{16})(-[a-z]+)?\.parquet")


def part_name(number: int, suffix: str = "") -> str:
    """Names sort by their number: the step at which a commit ends, or an event's place in line."""
    return f"{number:016}{suffix}.parquet"


def numbered(folder: Path, suffix: str = "") -> dict[int, Path]:
    """A folder's parts by number, in order."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208
    matches = (match for name in names if (match := NUMBERED.fullmatch(name)))
    return {int(match[1]): folder / match[0] for match in matches if (match[2] or "") == suffix}


def build(table: str, run_id: str, columns: Mapping[str, Any], rows: int) -> pa.Table:
    """A table from its columns. A lone number or string stands for all rows."""
    values = {"run_id": run_id, **columns}
    arrays = [
        pa.repeat(pa.scalar(values[field.name], field.type), rows)
        if isinstance(values[field.name], str | int | float)
        else pa.array(values[field.name], field.type)
        for field in SCHEMAS[table]
    ]
    return pa.table(arrays, schema=SCHEMAS[table])


def from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema=SCHEMAS[table])


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def staged(home: Home, owner: str, target: Path) -> Iterator[BinaryIO]:
    """A file that appears at `target` whole and synced. Until then it lies outside the tables, since no temporary name
    is skipped by every reader.
    """
    folder, name = target.parent, None
    try:
        descriptor, name = tempfile.mkstemp(dir=home.make(home.staging / owner))
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        is_new = not folder.is_dir()
        Path(name).replace(home.make(folder) / target.name)
        for changed in (folder, folder.parent) if is_new else (folder,):
            _sync_folder(changed)
    except OSError as error:
        if name:
            Path(name).unlink(missing_ok=True)
        raise DiskError.of(home.path, error) from None


def write(home: Home, table: str, run_id: str, name: str, rows: pa.Table, **metadata: Any) -> None:
    rows = rows.replace_schema_metadata({METADATA_KEY: json.dumps({"format": FORMAT_VERSION, **metadata})})
    plain = [column for column in rows.column_names if column not in ("data", "scene")]
    with staged(home, run_id, home.folder(table, run_id) / name) as file:
        pq.write_table(
            rows, file, compression="zstd", use_dictionary=plain, write_statistics=plain, write_page_checksum=True
        )


def _open(path: Path) -> tuple[pq.ParquetFile, dict[str, Any]]:
    file = pq.ParquetFile(path, page_checksum_verification=True)
    metadata = json.loads(file.schema_arrow.metadata[METADATA_KEY])
    if metadata["format"] > FORMAT_VERSION:
        raise SmartPongError(
            f"{path} has format version {metadata['format']}, and this SmartPong reads up to {FORMAT_VERSION}. "
            "Upgrade SmartPong."
        )
    return file, metadata


def read(path: Path, columns: list[str] | None = None) -> tuple[pa.Table, dict[str, Any]]:
    """A part's rows and metadata."""
    try:
        file, metadata = _open(path)
        with file:
            return file.read(columns, use_threads=False), metadata
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged ({str(error).splitlines()[0][:100]}).") from None


def set_aside(home: Home, path: Path) -> Path:
    """Moves a part out of its table, into its run's `work` folder."""
    table, run_id = path.parts[-3:-1]
    return path.replace(home.make(home.folder("work", run_id) / "set-aside") / f"{table}-{path.name}")
