"""A program in tmux, and pictures of its screen."""

import functools
import os
import subprocess
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT = 8, 16
BACKGROUND, FOREGROUND = (18, 18, 18), (224, 224, 224)
BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))  # of each bit


class Tmux:
    def __init__(self, socket: Path, line: str, columns: int, rows: int) -> None:
        self.socket = socket
        self.size = columns, rows
        self.run("new", "-d", f"-x{columns}", f"-y{rows}", line)

    def run(self, *words: str) -> str:
        environment = os.environ | {"LANG": "C.UTF-8"}
        line = ["tmux", "-u", "-f/dev/null", "-S", str(self.socket), *words]
        return subprocess.run(line, capture_output=True, text=True, env=environment).stdout

    def screen(self) -> str:
        """With its colours."""
        return self.run("capture-pane", "-p", "-e", "-N")


@functools.cache
def _glyph(character: str, bold: bool) -> Image.Image:
    """Blocks and braille are drawn to fill their cell, as terminals draw them."""
    mask = Image.new("L", (CELL_WIDTH, CELL_HEIGHT))
    draw = ImageDraw.Draw(mask)
    code = ord(character)
    if 0x2800 <= code <= 0x28FF:
        for bit, (x, y) in enumerate(BRAILLE_DOTS):
            if code >> bit & 1:
                draw.rectangle((4 * x + 1, 4 * y + 1, 4 * x + 2, 4 * y + 2), 255)
    elif "▁" <= character <= "█":
        draw.rectangle((0, CELL_HEIGHT - 2 * (code - 0x2580), CELL_WIDTH, CELL_HEIGHT), 255)
    elif character in "▀▔":
        draw.rectangle((0, 0, CELL_WIDTH, 7 if character == "▀" else 1), 255)
    else:
        name = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSansMono{'-Bold' * bold}.ttf"
        draw.text((0, 0), character, 255, ImageFont.truetype(name, 13.5))
    return mask


def picture(screen: str, columns: int, rows: int) -> Image.Image:
    image = Image.new("RGB", (columns * CELL_WIDTH, rows * CELL_HEIGHT), BACKGROUND)
    console = Console()
    for y, line in enumerate(Text.from_ansi(screen).split()):
        x = 0
        for text, style, _ in line.render(console):
            front = (
                tuple(style.color.get_truecolor())
                if style and style.color and not style.color.is_default
                else FOREGROUND
            )
            back = (
                tuple(style.bgcolor.get_truecolor())
                if style and style.bgcolor and not style.bgcolor.is_default
                else BACKGROUND
            )
            if style and style.reverse:
                front, back = back, front
            for character in text:
                box = x * CELL_WIDTH, y * CELL_HEIGHT, (x + 1) * CELL_WIDTH, (y + 1) * CELL_HEIGHT
                image.paste(back, box)
                image.paste(front, box, _glyph(character, bool(style and style.bold)))
                x += 1
    return image
