"""Where compiled code is kept. A library is named by its graph, and a small entry leads to it from a description."""

import contextlib
import functools
import hashlib
import os
import pickle
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

import platformdirs
import torch

import smartpong
from smartpong.tensors.precompiled.calls import Description

TRACED_PACKAGES = ("agents", "config", "core", "games", "tensors", "training")
MAX_BYTES = 10**9
UNREADABLE = OSError, EOFError, pickle.UnpicklingError


class Entry(NamedTuple):
    library: str  # its file's name
    inputs: list[int]  # the call's tensors that it takes
    outputs: int
    result: bytes  # what the function returns, pickled without its tensors


class LibraryInfo(NamedTuple):
    checksum: int
    ranges: list[tuple[float, float]]  # of each dynamic size, within which the library is right


def inductor_folder() -> Path:
    # torch's own place for its cache is the temp folder, which a reboot empties.
    default = platformdirs.user_cache_path("smartpong") / "inductor"
    return Path(os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(default)))


def folder() -> Path:
    return inductor_folder() / "precompiled"


@functools.cache
def _machine() -> str:
    """Libraries use all of this CPU's instructions, and machines may share a home folder."""
    with Path("/proc/cpuinfo").open() as lines:
        instructions = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return f"{torch.__version__} {torch.version.git_version} {instructions}"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((_machine(), parts)).encode()).hexdigest()[:32]


def read_source_digest() -> str:
    root = Path(smartpong.__file__).parent
    paths = sorted(path for package in TRACED_PACKAGES for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


SOURCE_DIGEST = read_source_digest()  # of what this process has imported, whatever becomes of the files


def entry_path(description: Description) -> Path:
    return folder() / f"{digest(SOURCE_DIGEST, description)}.entry"


def write(path: Path, content: bytes) -> None:
    """Readers see the whole file or none."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        whole = Path(scratch) / path.name
        whole.write_bytes(content)
        whole.replace(path)


def write_library(path: Path, content: bytes, ranges: list[tuple[float, float]]) -> None:
    write(path, content)
    write(path.with_suffix(".info"), pickle.dumps(LibraryInfo(zlib.crc32(content), ranges)))


def read_entry(path: Path) -> Entry | None:
    """None if it is missing or damaged."""
    try:
        return pickle.loads(path.read_bytes())
    except UNREADABLE:
        return None


def library_info(path: Path) -> LibraryInfo | None:
    """None if the library is missing or damaged: loading a cut one would kill the process."""
    try:
        info: LibraryInfo = pickle.loads(path.with_suffix(".info").read_bytes())
        return info if zlib.crc32(path.read_bytes()) == info.checksum else None
    except UNREADABLE:
        return None


def prune() -> None:
    """Deletes the oldest files that do not fit into MAX_BYTES. What is needed again is built again."""
    files = []
    for path in folder().glob("*.*"):
        with contextlib.suppress(FileNotFoundError):  # another process prunes too
            files.append((path.stat(), path))
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
