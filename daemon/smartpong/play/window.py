"""`smartpong play --window`."""

from smartpong.core.errors import SmartPongError
from smartpong.core.playable import KEYS, Playable, caption, next_speed
from smartpong.core.scene import Label, Scene
from smartpong.games.painting import Window, paint, pygame

SPEED_KEYS = {"-": -1, "+": 1, "=": 1}


def _labelled(match: Playable) -> Scene:
    """Before a serve: the countdown, and which paddle is the person's."""
    scene = match.scene()
    if not (match.players and match.countdown):
        return scene
    paddle = scene.boxes[-3 + (match.players.yours or 0)]
    beside = paddle.x + (24 if paddle.x < scene.width / 2 else -20)
    count = Label(scene.width / 2, scene.height / 3, str(match.countdown), "#ffffff")
    return scene._replace(
        labels=[*scene.labels, count, Label(beside, paddle.y + paddle.height / 2, "you", paddle.colour)]
    )


def play_in_window(match: Playable, speed: float = 1) -> None:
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
        window.speed = match.speed * speed
        window.show(paint(_labelled(match)), caption(match, waiting, speed))
        events = pygame.event.get()
        tapped = {pygame.key.name(event.key) for event in events if event.type == pygame.KEYDOWN}
        if tapped & {"q", "escape"} or any(event.type == pygame.QUIT for event in events):
            window.close()
            return
        if tapped & SPEED_KEYS.keys():
            speed = next_speed(speed, sum(SPEED_KEYS.get(name, 0) for name in tapped))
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
