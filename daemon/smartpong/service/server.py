"""The socket that dashboards and commands talk to."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import tempfile
from pathlib import Path

from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.parsing import parse
from smartpong.protocol.requests import Hello
from smartpong.protocol.wire import MAX_REQUEST_BYTES, Message, encode, peer_of, read_address
from smartpong.service.handlers import Handlers
from smartpong.service.routes import ROUTES

MAX_CLIENTS = 256
MAX_FOLDER_BYTES = 70  # a socket's whole path has at most 107
SOCKET_NAME = "socket"

log = logging.getLogger("smartpong")


async def respond(handlers: Handlers, line: bytes, greeted: bool) -> Message:
    try:
        request = parse(line, ROUTES)
        if not greeted and not isinstance(request, Hello):
            raise SmartPongError('Start with {"op": "hello", "protocol": 1}.')
        return {"ok": True} | await handlers.answer(request)
    except SmartPongError as error:
        return {"ok": False, "error": str(error)}
    except Exception as error:
        log.exception("A request failed")
        return {"ok": False, "error": f"The daemon could not do that ({error!r:.200}). See `smartpong-daemon logs`."}


class Server:
    """Only the holder of the home's lock may start one, since it replaces the address of any before it."""

    def __init__(self, home: Home, handlers: Handlers) -> None:
        self.home = home
        self.handlers = handlers
        self.clients: set[asyncio.StreamWriter] = set()
        self.listener: asyncio.Server | None = None
        self.path = Path()

    async def listen(self) -> None:
        """Binds the socket, or binds it anew if a cleaner of the temp folder has removed it."""
        if self.listener and self.path.is_socket() and self.home.address.exists():
            return
        self._unbind()
        temp = tempfile.gettempdir()
        # mkdtemp makes a new 0700 folder with a name that nobody could have prepared.
        folder = tempfile.mkdtemp(
            prefix="smartpong-", dir=temp if len(os.fsencode(temp)) <= MAX_FOLDER_BYTES else "/tmp"
        )
        self.path = Path(folder) / SOCKET_NAME
        self.listener = await asyncio.start_unix_server(
            self._serve, self.path, limit=MAX_REQUEST_BYTES, backlog=MAX_CLIENTS
        )
        staged = self.home.address.with_suffix(".new")
        staged.write_text(json.dumps({"socket": str(self.path), "pid": os.getpid()}))
        staged.replace(self.home.address)

    def _unbind(self) -> None:
        if self.listener:
            self.listener.close()
        with contextlib.suppress(OSError):
            old = Path((read_address(self.home) or {"socket": self.path})["socket"])
            if old.name == SOCKET_NAME and old.is_socket():
                old.unlink()
            old.parent.rmdir()
        for address in self.home.daemon.glob("*.json"):
            address.unlink()

    def close(self) -> None:
        self._unbind()
        shutil.rmtree(self.home.staging, ignore_errors=True)
        for writer in self.clients:
            writer.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One request at a time, so a client that does not read its answers holds up only itself."""
        try:
            if peer_of(writer.get_extra_info("socket")).uid != os.getuid():
                return
            if len(self.clients) >= MAX_CLIENTS:
                writer.write(encode({"ok": False, "error": f"The daemon has its limit of {MAX_CLIENTS} clients."}))
                return
            self.clients.add(writer)
            greeted = False
            while line := await reader.readline():
                answer = await respond(self.handlers, line, greeted)
                greeted = greeted or answer["ok"]
                writer.write(encode(answer))
                await writer.drain()
                await asyncio.sleep(0)  # a flood of requests is already buffered, and would never yield
        except ValueError:
            writer.write(encode({"ok": False, "error": f"A request is at most {MAX_REQUEST_BYTES:,} bytes."}))
        except ConnectionError:
            pass
        finally:
            self.clients.discard(writer)
            writer.close()
