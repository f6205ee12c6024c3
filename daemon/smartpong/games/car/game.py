"""A car that steers toward a goal, and senses bad ground ahead."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, where
from torch.nn import functional

from smartpong.config.games.car import TERRAINS, CarConfig
from smartpong.core.scene import Box, Scene
from smartpong.games.base import TensorGame, as_rows
from smartpong.games.car import maps as car_maps
from smartpong.games.car.maps import GOAL, OBSTACLE
from smartpong.games.episodes import Outcome
from smartpong.tensors.compiler import Compiler

TURN = math.radians(24)
SENSOR_ANGLES, SENSOR_REACH, SENSOR_PATCH = (-math.radians(35), 0, math.radians(35)), 3.5, 5
BORDER = 8  # cells of obstacle around a map: further than the car and its sensors reach
SENSED = (0, 0.6, 1, 1, 0)  # how strongly a sensor reads each terrain
COLOURS = ("#303030", "#af875f", "#0087d7", "#8a8a8a", "#5fd75f")
CAR, NOSE = "#ff5f5f", "#ffffff"


class CarState(NamedTuple):
    """Each value is (envs,)."""

    map: Tensor
    x: Tensor
    y: Tensor
    heading: Tensor
    steps: Tensor


class Car(TensorGame[CarState]):
    config: CarConfig
    uniforms_per_step = 3
    untraced = (*TensorGame.untraced, "maps", "ground")

    def __init__(self, config: CarConfig, seed: int, device: torch.device, compiler: Compiler) -> None:
        maps = car_maps.from_drawing(config.drawing) if config.drawing else car_maps.generate(config.maps, seed)
        self.maps = maps
        _, self.height, self.width = maps.terrain.shape
        self.terrain = functional.pad(torch.from_numpy(maps.terrain).int(), [BORDER] * 4, value=OBSTACLE).to(device)
        sensed = torch.tensor(SENSED, device=device)[self.terrain]
        self.sensed = functional.avg_pool2d(sensed, SENSOR_PATCH, 1, SENSOR_PATCH // 2)
        self.starts, self.goals = (torch.tensor(part.copy(), device=device).float() for part in maps[1:])
        self.rewards, self.speeds = (
            torch.tensor([getattr(config, f"{name}_{what}") for name in TERRAINS.values()], device=device)
            for what in ("reward", "speed")
        )
        self.ground = functools.lru_cache(4)(self._ground)
        super().__init__(config, seed, device, compiler)

    def reset(self, noise: Tensor) -> CarState:
        chosen = (noise[0] * len(self.starts)).long()
        x, y = self.starts[chosen, (noise[1] * self.starts.shape[1]).long()].unbind(1)
        return CarState(chosen, x, y, (2 * noise[2] - 1) * math.pi, torch.zeros_like(x))

    def _read(self, layer: Tensor, chosen: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return layer[chosen, (y + BORDER).long(), (x + BORDER).long()]

    def _to_goal(self, drive: CarState) -> tuple[Tensor, Tensor, Tensor]:
        goal_x, goal_y = self.goals[drive.map].unbind(1)
        dx, dy = goal_x - drive.x, goal_y - drive.y
        return dx, dy, (dx * dx + dy * dy).sqrt().clamp(min=1e-6)

    def transition(self, state: CarState, action: Tensor, noise: Tensor) -> tuple[CarState, Outcome]:
        heading = state.heading + TURN * ((action == 2).float() - (action == 1).float())
        speed = self.speeds[self._read(self.terrain, *state[:3])]
        x, y = state.x + speed * heading.cos(), state.y + speed * heading.sin()
        met = self._read(self.terrain, state.map, x, y)
        stuck = (self.speeds[met] == 0) | (x < 0) | (y < 0) | (x >= self.width) | (y >= self.height)
        # It bounces off what it cannot enter, in any direction but onward.
        heading = where(stuck, heading + math.pi * (0.5 + noise[0]), heading)
        drive = CarState(state.map, where(stuck, state.x, x), where(stuck, state.y, y), heading, state.steps + 1)

        raw_reward = self.rewards[met]
        arrived = (met == GOAL) & ~stuck
        reward = raw_reward + self.config.progress_reward * (self._to_goal(state)[2] - self._to_goal(drive)[2])
        truncated = drive.steps >= self.config.max_steps
        return drive, Outcome(
            reward, terminated=arrived, truncated=truncated, raw_reward=raw_reward, score_delta=arrived.float()
        )

    def observation(self, state: CarState) -> Tensor:
        """The three sensors, then the cosine and sine of the angle to the goal."""
        angles = (state.heading + angle for angle in SENSOR_ANGLES)
        spots = ((state.x + SENSOR_REACH * angle.cos(), state.y + SENSOR_REACH * angle.sin()) for angle in angles)
        dx, dy, distance = self._to_goal(state)
        cos, sin = state.heading.cos(), state.heading.sin()
        bearing = [((dx * cos + dy * sin) / distance), ((dy * cos - dx * sin) / distance)]
        sensors = [self._read(self.sensed, state.map, *spot) for spot in spots]
        return as_rows([value.clamp(-1, 1) for value in sensors + bearing])

    def render_state(self, state: CarState) -> Tensor:
        return torch.stack([value[0].float() for value in state[:4]])

    def _ground(self, chosen: int) -> Scene:
        """As a picture, since a map has too many patches to send as boxes in every frame."""
        palette = [bytes.fromhex(colour[1:]) for colour in COLOURS]
        rgb = b"".join(palette[terrain] for terrain in self.maps.terrain[chosen].ravel().tolist())
        return Scene.of_pixels(rgb, self.width, self.height, self.width / self.height)

    def scene(self, render_state: Sequence[float]) -> Scene:
        chosen, x, y, heading = render_state
        nose = Box(round(x + math.cos(heading) - 0.5, 2), round(y + math.sin(heading) - 0.5, 2), 1, 1, NOSE)
        return self.ground(int(chosen))._replace(boxes=[nose, Box(round(x - 0.8, 2), round(y - 0.8, 2), 1.6, 1.6, CAR)])
