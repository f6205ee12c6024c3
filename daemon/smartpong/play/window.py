"""`smartpong play --window`."""

from smartpong.core.errors import SmartPongError
from smartpong.core.playable import KEYS, Playable, caption
from smartpong.games.painting import Window, paint, pygame


def play_in_window(match: Playable) -> None:
    """Until the window is closed."""
    window = Window(match.speed)
    waiting = True
    try:
        pygame.display.init()
    except pygame.error as error:
        raise SmartPongError(
            f"No window can be opened ({error}). Leave out --window to play in the terminal."
        ) from None
    if pygame.display.get_driver() == "offscreen":
        raise SmartPongError("There is no display. Leave out --window to play in the terminal.")
    while True:
        window.show(paint(match.scene()), caption(match, waiting))
        events = pygame.event.get()
        tapped = {pygame.key.name(event.key) for event in events if event.type == pygame.KEYDOWN}
        if tapped & {"q", "escape"} or any(event.type == pygame.QUIT for event in events):
            window.close()
            return
        down = pygame.key.get_pressed()
        keys = {KEYS[name] for name in KEYS if name in tapped or down[pygame.key.key_code(name)]}
        if "p" in tapped:
            waiting = not waiting
        elif keys:
            waiting = False
        if match.over and "return" in tapped:
            match.play(())
            waiting = True
        elif not waiting and not match.over:
            match.play(keys)
