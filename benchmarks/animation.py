"""Records docs/dashboard.gif: a real race in a real terminal, a second of every few, and then the winner's map."""

import time
from pathlib import Path

from benchmarks.common import BIN, scratch_home
from benchmarks.screens import Tmux, picture

COLUMNS, ROWS = 100, 30
FRAME_SECONDS = 0.1
SKIPPED_SECONDS = 6
OUT = Path(__file__).parents[1] / "docs" / "dashboard.gif"


def record(terminal: Tmux, seconds: float) -> list[str]:
    screens = []
    for _ in range(round(seconds / FRAME_SECONDS)):
        began = time.monotonic()
        screens.append(terminal.screen())
        time.sleep(max(0, FRAME_SECONDS - (time.monotonic() - began)))
    return screens


def wait_for(terminal: Tmux, text: str) -> None:
    while text not in terminal.screen():
        time.sleep(FRAME_SECONDS)


def main() -> None:
    screens = []
    with scratch_home() as home:
        terminal = Tmux(home / "tmux", f"{BIN}/smartpong-daemon start --attach", COLUMNS, ROWS)
        try:
            wait_for(terminal, "live")
            while "won with" not in terminal.screen():
                screens += record(terminal, 1)
                time.sleep(SKIPPED_SECONDS)
            screens += record(terminal, 3)
            terminal.run("send-keys", "7")
            wait_for(terminal, "It would press")
            terminal.run("send-keys", "Space")
            screens += record(terminal, 9)[::2]
        finally:
            terminal.run("kill-server")
    first, *others = (picture(screen, COLUMNS, ROWS) for screen in screens)
    first.save(OUT, save_all=True, append_images=others, duration=1000 * FRAME_SECONDS, loop=0)


if __name__ == "__main__":
    main()
