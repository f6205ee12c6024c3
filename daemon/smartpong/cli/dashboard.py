"""Opens the dashboard."""

import gc
import sys

from smartpong.access.home_client import HomeClient, Source
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home


def open_dashboard(
    host: str | None = None, remote_command: str = "", *, read_only: bool = False, ascii_only: bool = False
) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise SmartPongError("The dashboard needs a terminal. Over ssh add -t; in a script use `smartpong ls`.")
    from smartpong.access.remote import Remote
    from smartpong_tui.app import Dashboard
    from smartpong_tui.memory import file_for
    from smartpong_tui.terminal import exit_with_terminal

    source: Source = Remote(host, remote_command) if host else HomeClient(Home())
    ascii_only = ascii_only or not sys.stdout.encoding.lower().startswith("utf")
    place = host or str(Home().path)
    memory = file_for(f"{place} {remote_command}" if host else place)
    exit_with_terminal()
    gc.freeze()  # a collection that goes through every imported module would delay a key
    Dashboard(source, place=place, read_only=read_only, ascii_only=ascii_only, memory=memory).run()
    if isinstance(source, HomeClient):
        source.close()
