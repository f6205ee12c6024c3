"""Reading the text files that users write."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from smartpong.core.errors import SmartPongError

MAX_FILE_BYTES = 1_000_000
PRESETS = Path(str(files("smartpong_presets")))


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise SmartPongError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SmartPongError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SmartPongError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SmartPongError(f"{path} cannot be read: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SmartPongError(f'{path} is not valid TOML: {error}. Words and counts like "30M" need quotes.') from None
