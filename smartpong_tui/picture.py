"""Scenes in a terminal: two pixels to a cell, or ASCII characters where there are no blocks or no colours."""

import numpy as np

from smartpong.core.scene import Box, Scene
from smartpong_tui.cells import UNSET, Cells, colour_code

JUMP = 0.2  # of the scene's width: a box that moves further has not slid there
SHADES = ".:=#"
FAINT = 55  # of 255: a box this close to the background in brightness is scenery


def between(first: Scene, second: Scene, share: float) -> Scene:
    """A moment between two steps, for smooth motion."""
    if len(first.boxes) != len(second.boxes) or not share:
        return first

    def slide(old: Box, new: Box) -> Box:
        dx, dy = new.x - old.x, new.y - old.y
        same = old.colour == new.colour and old.height and new.height and max(abs(dx), abs(dy)) < JUMP * first.width
        return old._replace(x=old.x + dx * share, y=old.y + dy * share) if same else old

    return first._replace(boxes=list(map(slide, first.boxes, second.boxes)))


def fit(scene: Scene, width: int, height: int) -> tuple[int, int]:
    """The largest size in cells with the scene's proportions. A cell is about twice as high as wide."""
    rows = max(1, min(height, int(width / scene.aspect / 2)))
    columns = max(1, min(width, round(2 * rows * scene.aspect)))
    scale = min(columns // scene.width, 2 * rows // scene.height)
    if scale * scene.width > 0.7 * columns and scene.aspect == scene.width / scene.height:
        return scale * scene.width, -(-scale * scene.height // 2)  # a board's squares stay equal
    return columns, rows


def _area(box: Box, scene: Scene, width: int, height: int) -> tuple[slice, slice]:
    """Never less than a pixel, and the same size wherever the box is."""

    def stretch(start: float, length: float, scale: float, limit: int) -> slice:
        size = max(1, round(length * scale))
        first = min(round((start + length / 2) * scale - size / 2), limit - 1)
        return slice(max(0, first), max(0, first + size))

    if box.width <= 0 or box.height <= 0:
        return slice(0), slice(0)
    return stretch(box.y, box.height, height / scene.height, height), stretch(
        box.x, box.width, width / scene.width, width
    )


def _brightness(codes: np.ndarray | int) -> np.ndarray:
    return np.asarray(0.3 * (codes >> 16) + 0.6 * (codes >> 8 & 255) + 0.1 * (codes & 255))


def _pixels(scene: Scene, width: int, height: int) -> np.ndarray:
    pixels = np.full((height, width), colour_code(scene.background), np.int32)
    if (image := scene.pixels()) is not None:
        rows, columns = np.arange(height) * len(image) // height, np.arange(width) * image.shape[1] // width
        if np.median(image) == 0:  # the brightest of each block, so that a small ball on black is never dropped
            scaled = np.maximum.reduceat(np.maximum.reduceat(image, rows, 0), columns, 1)
        else:
            scaled = image[rows[:, None], columns]
        pixels[:] = scaled.astype(np.int32) @ [1 << 16, 1 << 8, 1]
    for box in scene.boxes:
        pixels[_area(box, scene, width, height)] = colour_code(box.colour)
    return pixels


def draw(scene: Scene, width: int, height: int, plain: bool) -> Cells:
    cells = Cells(width, height)
    if plain:
        pixels = _pixels(scene, width, height)
        colours, counts = np.unique(pixels, return_counts=True)
        ground = colours[counts.argmax()] if scene.image else colour_code(scene.background)
        shade = (abs(_brightness(pixels) - _brightness(ground)) / 16).clip(0, len(SHADES) - 1).astype(int)
        cells.grid[..., 0] = np.where(pixels == ground, ord(" "), np.array(list(map(ord, SHADES)))[shade])
        cells.grid[..., 1] = np.where((pixels == ground) | (_brightness(pixels) > 200), UNSET, pixels)
        for box in scene.boxes:
            faint = abs(_brightness(colour_code(box.colour)) - _brightness(ground)) < FAINT
            mark = "O" if box is scene.boxes[-1] else ":" if faint else "=" if box.width > 3 * box.height else "#"
            cells.grid[(*_area(box, scene, width, height), 0)] = ord(mark)
    else:
        pixels = _pixels(scene, width, 2 * height)
        upper, lower = pixels[::2], pixels[1::2]
        cells.grid[...] = np.stack([np.where(upper == lower, ord(" "), ord("▀")), upper, lower], -1)
    for x, y, text, colour in scene.labels:
        cells.write(round(x / scene.width * width - len(text) / 2), int(y / scene.height * height), text, colour)
    return cells
