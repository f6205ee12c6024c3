"""A home on another machine, reached through the user's own ssh. No port is opened."""

import shlex
import subprocess
import sys
import tempfile
import time
from typing import BinaryIO, cast

from smartpong.access.home_client import REQUESTS, HomeClient
from smartpong.core.errors import NoDaemon, SmartPongError
from smartpong.protocol.client import Conversation
from smartpong.protocol.requests import Hello, Request
from smartpong.protocol.wire import PROTOCOL, encode

RETRY_SECONDS = 3


def bridge(client: HomeClient) -> None:
    """The far end: answers the requests on stdin, with or without a daemon."""
    from smartpong.protocol.parsing import parse

    for line in sys.stdin.buffer:
        try:
            request = parse(line, REQUESTS)
            answer = {"ok": True} | ({"protocol": PROTOCOL} if isinstance(request, Hello) else client.ask(request))
        except SmartPongError as error:
            answer = {"ok": False, "error": str(error)}
        sys.stdout.buffer.write(encode(answer))
        sys.stdout.buffer.flush()


class Remote:
    def __init__(self, host: str, command: str) -> None:
        """Connects at once, while ssh can still ask for a password on the terminal."""
        self.host = host
        self.command = command
        self.conversation: Conversation | None = self._connect()
        self.lost_at = 0.0

    def _connect(self, *options: str) -> Conversation:
        keep_alive = ("-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3")
        with tempfile.TemporaryFile() as complaints:
            ssh = subprocess.Popen(
                ["ssh", "-T", "-C", *keep_alive, *options, "--", self.host, f"{self.command} bridge"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
            )
            try:
                return Conversation(cast(BinaryIO, ssh.stdout), cast(BinaryIO, ssh.stdin))
            except NoDaemon:
                ssh.wait()
                complaints.seek(0)
                said = complaints.read().decode(errors="replace").strip()[-300:]
        hint = " Give its path there with --remote-command." if ssh.returncode == 127 else ""
        said = said or "its shell printed something before SmartPong could answer"
        raise NoDaemon(f"No answer from SmartPong on {self.host}: {said.rstrip('.')}.{hint}")

    def play_command(self, *words: str) -> list[str]:
        return ["ssh", "-t", "--", self.host, f"{self.command} play {shlex.join(words)}"]

    def ask[A](self, request: Request[A]) -> A:
        if self.conversation is None and time.monotonic() - self.lost_at < RETRY_SECONDS:
            raise NoDaemon(f"The link to {self.host} is lost.")
        try:
            self.conversation = self.conversation or self._connect("-o", "BatchMode=yes", "-o", "ConnectTimeout=5")
            return self.conversation.ask(request)
        except NoDaemon:
            if self.conversation:
                self.conversation.close()
            self.conversation = None
            self.lost_at = time.monotonic()
            raise NoDaemon(f"The link to {self.host} is lost.") from None
