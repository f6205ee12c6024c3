"""A simple Pong."""

from typing import Annotated

from smartpong.config.base import Number, Param
from smartpong.config.games import Axis, GameConfig

MAX_STEPS = 30_000
AXES = {  # columns are those of games.classic.Classic.observation
    "ball_x": Axis(0, -1, 1, 12),
    "ball_y": Axis(1, -1, 1, 8),
    "ball_vx": Axis(2, -1, 1, 2),
    "ball_vy": Axis(3, -1, 1, 7),
    "paddle_y": Axis(4, -1, 1, 1),
    "opponent_y": Axis(5, -1, 1, 1),
    "ball_offset": Axis(6, -1, 1, 21),
}


class ClassicConfig(GameConfig):
    implementation = "smartpong.games.classic:Classic"
    summary = "A simple Pong, first to 21, on a court of 160 x 120."
    difficulty = ("ball_speed", "paddle_size", "opponent_skill")
    two_sided = True
    points_to_win = 21

    id: str = "classic"
    ball_speed: Annotated[
        Number, Param("Across the court, per step. More leaves less time, for both sides.", 0.5, 10, (2, 5))
    ] = 3.0
    paddle_size: Annotated[
        Number, Param("The paddles' height. More makes the ball easier to reach.", 4, 80, (12, 30))
    ] = 20.0
    opponent_skill: Annotated[
        Number,
        Param("The opponent's top speed, as a fraction of the ball's. At 1 it never misses.", 0, 1, (0.3, 0.8)),
    ] = 0.6

    @property
    def action_names(self) -> tuple[str, ...]:
        return "stay", "up", "down"

    @property
    def shape(self) -> tuple[int, ...]:
        return (7,)

    @property
    def step_limit(self) -> int:
        return MAX_STEPS

    @property
    def axes(self) -> dict[str, Axis]:
        return AXES

    @property
    def steps_per_second(self) -> float:
        return 30
