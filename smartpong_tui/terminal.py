"""Ending with the terminal."""

import os
import select
import sys
import threading


def exit_with_terminal() -> None:
    """A process that does not lead its session may get no SIGHUP, and Textual would then read nothing for ever."""

    def wait() -> None:
        watcher = select.poll()
        watcher.register(sys.stdin, 0)  # a hang-up is reported whatever the mask
        watcher.poll()
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
