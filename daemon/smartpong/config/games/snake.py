"""Snake."""

from typing import Annotated, Literal

from smartpong.config.base import Count, Number, Param
from smartpong.config.games import Axis, GameConfig

FEATURES = 21
AXES = {  # columns are those of games.snake.Snake.observation
    "danger_ahead": Axis(0, 0, 1, 2),
    "danger_left": Axis(1, 0, 1, 2),
    "danger_right": Axis(2, 0, 1, 2),
    "room_ahead": Axis(3, 0, 1, 4),
    "room_left": Axis(4, 0, 1, 4),
    "room_right": Axis(5, 0, 1, 4),
    "food_ahead": Axis(6, -1.5, 1.5, 3),
    "food_right": Axis(7, -1.5, 1.5, 3),
    "heading_x": Axis(8, -1.5, 1.5, 3),
    "heading_y": Axis(9, -1.5, 1.5, 3),
}


def _reward(text: str, typical: tuple[float, float]) -> Param:
    return Param(text, -1e4, 1e4, typical)


class SnakeConfig(GameConfig):
    implementation = "smartpong.games.snake:Snake"
    summary = "Snake on a square board. The score is the food eaten."
    difficulty = ("size", "patience")
    human_settings = {"actions": 4}
    held_action = "right"

    id: str = "snake"
    size: Annotated[Count, Param("The board's side. More makes food rarer and games longer.", 4, 40, (6, 20))] = 10
    observation: Annotated[
        Literal["features", "grid"],
        Param(
            "features is 21 numbers on dangers, food and the tail. grid is the board: the body with walls, and food."
        ),
    ] = "features"
    show_head: Annotated[bool, Param("For the grid: a plane that marks the head.")] = True
    show_direction: Annotated[bool, Param("For the grid: a plane that marks the cell that the head faces.")] = True
    actions: Annotated[
        Literal[3, 4], Param("3 is straight, left and right. 4 is up, right, down and left; turning back is ignored.")
    ] = 3
    food_reward: Annotated[Number, _reward("For eating. More makes it greedier.", (1, 10))] = 10.0
    death_reward: Annotated[Number, _reward("For hitting a wall or itself. More makes it rasher.", (-10, -1))] = -10.0
    step_reward: Annotated[Number, _reward("For any other step. More makes it dawdle.", (-0.1, 0))] = 0.0
    patience: Annotated[
        Number, Param("A snake is cut off after this many times the board's cells without food.", 0.1, 100, (1, 4))
    ] = 2.0

    def idle_keys(self) -> set[str]:
        return set() if self.observation == "grid" else {"show_head", "show_direction"}

    @property
    def action_names(self) -> tuple[str, ...]:
        return ("straight", "left", "right") if self.actions == 3 else ("up", "right", "down", "left")

    @property
    def shape(self) -> tuple[int, ...]:
        side = self.size + 2
        return (2 + self.show_head + self.show_direction, side, side) if self.observation == "grid" else (FEATURES,)

    @property
    def stored_bytes(self) -> int:
        return 4 * (self.size**2 + 7 if self.observation == "grid" else FEATURES)

    @property
    def axes(self) -> dict[str, Axis]:
        return {} if self.observation == "grid" else AXES

    @property
    def steps_per_second(self) -> float:
        return 10
