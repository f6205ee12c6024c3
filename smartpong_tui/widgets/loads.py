"""The machine's load over the last minutes."""

from typing import NamedTuple

import numpy as np

from smartpong.core.numbers import compact
from smartpong.protocol.answers import MachineStatus
from smartpong_tui import bars
from smartpong_tui.cells import Cells
from smartpong_tui.state import PALETTE
from smartpong_tui.widgets.base import Canvas, Panel

TILE_WIDTH, TILE_HEIGHT = 26, 3  # the least


class Tile(NamedTuple):
    title: str
    fractions: list[float]


def _gigabytes(used: float, total: float) -> str:
    return f"{used / 1e9:.1f} of {total / 1e9:.0f} GB"


def _tiles(now: MachineStatus) -> list[Tile]:
    machines = [*now["history"], now]
    speeds = [one["steps_per_s"] for one in machines]
    tiles = [
        Tile(f"CPU {now['cpu_load']:.0f}% of {now['cores']} cores", [one["cpu_load"] / 100 for one in machines]),
        Tile(f"Training {compact(speeds[-1])} steps/s", [speed / (max(speeds) or 1) for speed in speeds]),
        Tile(
            f"Memory {_gigabytes(now['memory_used'], now['memory'])}",
            [one["memory_used"] / one["memory"] for one in machines],
        ),
        Tile(f"Disk {now['disk_free'] / 1e9:.1f} GB free", [1 - one["disk_free"] / one["disk"] for one in machines]),
    ]
    for index, gpu in enumerate(now["gpus"]):
        history = [one["gpus"][index] for one in machines if index < len(one["gpus"])]
        tiles.append(Tile(f"GPU {index} {gpu['load']}% {gpu['name']}", [one["load"] / 100 for one in history]))
        title = f"GPU {index} memory {_gigabytes(gpu['memory_used'], gpu['memory'])}"
        tiles.append(Tile(title, [one["memory_used"] / one["memory"] for one in history]))
    return tiles


class Loads(Panel, Canvas):
    def show(self) -> None:
        width, height = self.size
        cells = Cells(width, height)
        self.set_title("Machine")
        self.set_class(not self.state.machine, "empty")
        if not self.state.machine:
            cells.centre("No daemon is running. n starts a run, and `smartpong-daemon start` resumes.", self.muted)
            self.present(cells)
            return
        tiles = _tiles(self.state.machine)
        across = 2
        while -(-len(tiles) // across) * TILE_HEIGHT > height and (across + 2) * TILE_WIDTH <= width:
            across += 2
        down = -(-len(tiles) // across)
        tile_width = width // across
        self.set_subtitle(f"the last {tile_width - 2} s")
        for place, tile in enumerate(tiles):
            row = place // across
            left, top, bottom = place % across * tile_width + 1, row * height // down, (row + 1) * height // down
            cells.write(left, top, tile.title[: tile_width - 2])
            colour = "#ff5f5f" if place in (2, 3) and tile.fractions[-1] > 0.9 else PALETTE[place % len(PALETTE)]
            fractions = np.array(tile.fractions).clip(0, 1)
            graph = bars.draw(fractions, tile_width - 2, bottom - top - 1, colour, self.state.options.ascii_only)
            cells.paste(left, top + 1, graph)
        self.present(cells)
