"""Whole tables, for analysis."""

import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from smartpong.core.errors import DamagedFile, unknown
from smartpong.core.home import Home
from smartpong.store import parts
from smartpong.store.tables import SCHEMAS


def read_table(
    home: Home, table: str, run_ids: Iterable[str] | None = None, columns: list[str] | None = None
) -> pa.Table:
    """The rows of these runs, or of all. A damaged part is left out, with a warning that names it."""
    if table not in SCHEMAS:
        raise unknown("table", table, [*SCHEMAS, "curves"])
    for column in set(columns or ()) - set(SCHEMAS[table].names):
        raise unknown(f"column of {table} called", column, SCHEMAS[table].names)
    empty = SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)

    def read(path: Path) -> pa.Table:
        try:
            return parts.read(path, empty.column_names)[0].replace_schema_metadata()
        except DamagedFile as error:
            warnings.warn(f"{error} Its rows are left out.", stacklevel=1)
        except FileNotFoundError:  # pruned or removed since the listing
            pass
        return empty

    folders = sorted((home.path / table).glob("*")) if run_ids is None else [home.folder(table, run) for run in run_ids]
    paths = [path for folder in folders for path in sorted(folder.glob("*.parquet"))]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return pa.concat_tables([empty, *pool.map(read, paths)])
