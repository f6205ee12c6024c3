"""Scenes as pictures, drawn with pygame. Only `Window` needs a display."""

import functools
import os

import numpy as np

from smartpong.core.scene import Scene

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

SMALLEST_SIDE = 160  # pixels: a board of a few cells is scaled up to this
WINDOW_HEIGHT = 630


@functools.cache
def _font(size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(None, size)


def paint(scene: Scene) -> np.ndarray:
    """(height, width, 3) bytes."""
    scale = -(-SMALLEST_SIDE // min(scene.width, scene.height))
    surface = pygame.Surface((scene.width * scale, scene.height * scale))
    surface.fill(scene.background)
    if (pixels := scene.pixels()) is not None:
        pygame.transform.scale(pygame.surfarray.make_surface(pixels.swapaxes(0, 1)), surface.get_size(), surface)
    for *corner_and_size, colour in scene.boxes:
        pygame.draw.rect(surface, colour, [round(scale * float(length)) for length in corner_and_size])
    for x, y, text, colour in scene.labels:
        image = _font(surface.get_height() // 8).render(text, False, colour)
        surface.blit(image, image.get_rect(center=(x * scale, y * scale)))
    return np.ascontiguousarray(pygame.surfarray.array3d(surface).swapaxes(0, 1))


class Window:
    """Opens at the first picture, and shows at most `speed` of them a second."""

    def __init__(self, speed: float) -> None:
        self.speed, self.clock = speed, pygame.time.Clock()
        self.screen: pygame.Surface | None = None

    def show(self, picture: np.ndarray, title: str = "SmartPong") -> None:
        if self.screen is None:
            pygame.display.init()
            self.screen = pygame.display.set_mode((WINDOW_HEIGHT * picture.shape[1] // len(picture), WINDOW_HEIGHT))
        image = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        self.screen.blit(pygame.transform.scale(image, self.screen.get_size()), (0, 0))
        pygame.display.set_caption(title)
        pygame.event.pump()
        pygame.display.flip()
        self.clock.tick(self.speed)

    def close(self) -> None:
        if self.screen is not None:
            pygame.display.quit()
            self.screen = None
