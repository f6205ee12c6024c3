"""Newline-delimited JSON, and where a home's daemon listens."""

import json
import socket
import struct
from typing import Any, NamedTuple

from smartpong.core.home import Home

PROTOCOL = 1
MAX_REQUEST_BYTES = 1_000_000

Message = dict[str, Any]


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":"), default=_plain).encode() + b"\n"


def _plain(value: Any) -> object:
    """Paths and numpy's numbers, as Python callers pass them."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


class Peer(NamedTuple):
    pid: int
    uid: int
    gid: int


def peer_of(connection: socket.socket) -> Peer:
    return Peer(*struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)))


def read_address(home: Home) -> Message | None:
    """`socket` and `pid` of this host's daemon, if one has started and has not stopped cleanly."""
    try:
        return json.loads(home.address.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
