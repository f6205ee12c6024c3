"""The car, and the text files that its maps can be drawn in."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from smartpong.config.base import Count, Number, Param
from smartpong.config.files import read_text
from smartpong.config.games import Axis, GameConfig
from smartpong.core.errors import SmartPongError

TERRAINS = {".": "road", "S": "sand", "~": "river", "#": "obstacle", "G": "goal"}
START = "C"
LEGEND = ", ".join(f"{symbol} {name}" for symbol, name in (TERRAINS | {START: "the car's start"}).items())
MAX_SIDE = 256
AXES = {  # columns are those of games.car.game.Car.observation
    "sensor_left": Axis(0, 0, 1, 5),
    "sensor_ahead": Axis(1, 0, 1, 5),
    "sensor_right": Axis(2, 0, 1, 5),
    "goal_ahead": Axis(3, -1, 1, 4),
    "goal_right": Axis(4, -1, 1, 7),
}


def parse_map(text: str, source: str) -> tuple[str, ...]:
    """The rows of a drawing. Letter case, blank lines and space around a row do not matter."""
    rows = {number: row for number, line in enumerate(text.splitlines(), 1) if (row := line.strip().upper())}
    if not rows or len(rows) > MAX_SIDE or max(map(len, rows.values())) > MAX_SIDE:
        raise SmartPongError(f"{source} must have from 1 to {MAX_SIDE} rows and columns, drawn with: {LEGEND}.")
    first, width = next((number, len(row)) for number, row in rows.items())
    for number, row in rows.items():
        for symbol in row:
            if symbol not in TERRAINS and symbol != START:
                raise SmartPongError(f"{source}, line {number}: {symbol!r} is no terrain. Draw with: {LEGEND}.")
        if len(row) != width:
            raise SmartPongError(f"{source}, line {number} has {len(row)} cells, and line {first} has {width}.")
    drawn = "".join(rows.values())
    if "G" not in drawn or START not in drawn:
        raise SmartPongError(f"{source} needs a {START} where the car starts and a G for the goal.")
    return tuple(rows.values())


def _reward(terrain: str, typical: tuple[float, float]) -> Param:
    return Param(f"For a step {terrain}. More draws the car there.", -1e6, 1e6, typical)


def _speed(terrain: str) -> Param:
    return Param(f"Cells a step {terrain}. At 0 the car cannot enter.", 0, 1, (0, 1))


class CarConfig(GameConfig):
    implementation = "smartpong.games.car.game:Car"
    summary = "A car that steers around sand toward a goal. The score is 1 for reaching it."
    difficulty = ("max_steps", *(f"{terrain}_speed" for terrain in TERRAINS.values()))

    id: str = "car"
    map: Annotated[str, Param(f"A text file drawn with: {LEGEND}. Without one, maps are generated.")] = ""
    maps: Annotated[
        Count, Param("Maps generated from the seed; evaluation makes others. More gives variety.", 1, 4096, (64, 1024))
    ] = 256
    road_reward: Annotated[Number, _reward("on the road; above 0, circling pays", (-0.1, 0))] = -0.01
    sand_reward: Annotated[Number, _reward("in sand", (-1, -0.1))] = -0.15
    river_reward: Annotated[Number, _reward("in a river", (-1, -0.1))] = -0.3
    obstacle_reward: Annotated[Number, _reward("into an obstacle", (-1, -0.1))] = -0.3
    goal_reward: Annotated[Number, _reward("onto the goal", (1, 10))] = 2.0
    progress_reward: Annotated[
        Number, Param("Learned from, not stored: for each cell nearer to the goal. More hurries.", 0, 1e6, (0, 0.1))
    ] = 0.03
    road_speed: Annotated[Number, _speed("on the road")] = 1.0
    sand_speed: Annotated[Number, _speed("in sand")] = 0.5
    river_speed: Annotated[Number, _speed("in a river")] = 0.3
    obstacle_speed: Annotated[Number, _speed("over an obstacle")] = 0.0
    goal_speed: Annotated[Number, _speed("onto the goal")] = 1.0
    max_steps: Annotated[Count, Param("Cuts an episode. More allows longer ways round.", 1, 1e6, (200, 1000))] = 400
    drawing: tuple[str, ...] = ()  # the map file's rows, kept so that the run does not depend on the file

    @classmethod
    def complete(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        if not values.get("map"):
            return values | {"drawing": ()}
        path = folder / Path(str(values["map"])).expanduser()
        return values | {"map": str(path), "drawing": parse_map(read_text(path), str(path))}

    @model_validator(mode="after")
    def _check_drawing(self) -> Self:
        if self.drawing and parse_map("\n".join(self.drawing), "game.drawing") != self.drawing:
            raise SmartPongError("game.drawing is made from game.map. Give a file there.")
        return self

    def unusual_settings(self) -> dict[str, Any]:
        """A map is known by its drawing, since a file can be edited or copied."""
        if not self.drawing:
            return super().unusual_settings()
        digest = hashlib.sha256("\n".join(self.drawing).encode()).hexdigest()[:6]
        return {"map": f"{len(self.drawing[0])}x{len(self.drawing)}-{digest}"} | super().unusual_settings()

    @property
    def action_names(self) -> tuple[str, ...]:
        return "straight", "left", "right"

    @property
    def shape(self) -> tuple[int, ...]:
        return (5,)

    @property
    def axes(self) -> dict[str, Axis]:
        return AXES

    @property
    def horizon(self) -> int:
        """A drive counts as failed only when it is cut."""
        return self.max_steps
