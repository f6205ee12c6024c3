"""The car's maps: generated from a seed, or taken from a drawing."""

from typing import NamedTuple

import numpy as np

from smartpong.config.games.car import START, TERRAINS

ROAD, SAND, RIVER, OBSTACLE, GOAL = range(5)
WIDTH, HEIGHT, MARGIN = 72, 48, 7
PATCHES = ((SAND, 9, 3, 6.5), (OBSTACLE, 3, 1.5, 3))  # terrain, how many, least and greatest radius
RIVER_LENGTH, RIVER_WIDTH = 14, 1.3


class Maps(NamedTuple):
    terrain: np.ndarray  # (maps, height, width)
    starts: np.ndarray  # (maps, starts, 2): x and y
    goals: np.ndarray  # (maps, 2)


def generate(count: int, seed: int) -> Maps:
    """Patches of sand, a few rocks and a stretch of river, between a start and a goal on opposite sides."""
    random = np.random.default_rng(seed)
    ys, xs = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    terrain = np.zeros((count, HEIGHT, WIDTH), np.uint8)

    def place(low: float = 0, high: float = WIDTH) -> np.ndarray:
        return random.uniform((low, MARGIN), (high, HEIGHT - MARGIN), (count, 2))

    def offsets(centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return xs - centre[:, :1, None], ys - centre[:, 1:, None]

    for kind, patches, least, greatest in PATCHES:
        for _ in range(patches):
            radius = random.uniform(least, greatest, (count, 1, 1))
            terrain[np.hypot(*offsets(place(2 * MARGIN, WIDTH - 2 * MARGIN))) < radius] = kind
    (dx, dy), angle = offsets(place(3 * MARGIN, WIDTH - 3 * MARGIN)), random.uniform(0, np.pi, (count, 1, 1))
    along, across = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
    terrain[(abs(along) < RIVER_LENGTH / 2) & (abs(across - np.sin(along / 2)) < RIVER_WIDTH)] = RIVER

    ends = np.stack([place(MARGIN, MARGIN + 2), place(WIDTH - MARGIN - 2, WIDTH - MARGIN)], 1)
    starts, goals = np.where(random.random((count, 1, 1)) < 0.5, ends, ends[:, ::-1]).swapaxes(0, 1)
    terrain[np.hypot(*offsets(starts)) < 3] = ROAD
    terrain[np.hypot(*offsets(goals)) < 3] = GOAL
    return Maps(terrain, starts[:, None], goals)


def from_drawing(rows: tuple[str, ...]) -> Maps:
    """The car starts on any of the C cells, and heads for the G that is nearest to the middle of them all."""
    marks = np.array([list(row) for row in rows])
    terrain = sum(code * (marks == mark) for code, mark in enumerate(TERRAINS))
    starts, goals = (np.argwhere(marks == mark)[:, ::-1] + 0.5 for mark in (START, "G"))
    goal = goals[np.linalg.norm(goals - goals.mean(0), axis=1).argmin()]
    return Maps(np.array([terrain], np.uint8), starts[None], goal[None])
