"""Snake. Each cell of the body holds the steps that it has left, so moving is one subtraction."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, where

from smartpong.config.games.snake import SnakeConfig
from smartpong.core.scene import Box, Label, Scene
from smartpong.games.base import TensorGame, as_rows
from smartpong.games.episodes import Outcome

FIRST_LENGTH = 3
BACKGROUND, WALL, BODY, HEAD, FOOD, WHITE = "#1c1c1c", "#4e4e4e", "#5faf5f", "#d7ff87", "#ff5f5f", "#eeeeee"


class Board(NamedTuple):
    """Whole numbers in float32. All but `life` are (envs,)."""

    x: Tensor
    y: Tensor
    dx: Tensor
    dy: Tensor
    food_x: Tensor
    food_y: Tensor
    length: Tensor
    hunger: Tensor
    life: Tensor  # (rows, columns, envs): `length` at the head, 1 at the tail, 0 where it is free


def _choose(weights: Tensor, uniform: Tensor) -> Tensor:
    """For (choices, envs) whole weights, an index drawn in proportion to them."""
    # A loop over the choices compiles to one kernel, where cumsum would take several.
    drawn = uniform * weights.sum(0)
    cumulative = torch.zeros_like(uniform)
    index = torch.zeros_like(uniform)
    for weight in weights[:-1].unbind():
        cumulative = cumulative + weight
        index = index + (cumulative <= drawn).float()
    return index


def _life_at(life: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Of the cells at these (..., envs) places, and 0 outside the board. It costs far less than a pass over it."""
    size = len(life)
    inside = (torch.minimum(x, y) >= 0) & (torch.maximum(x, y) < size)
    cell = where(inside, y * size + x, 0).long()
    found = life.flatten(0, 1).gather(0, cell.reshape(-1, cell.shape[-1]))
    return where(inside, found.view(cell.shape), 0)


class Snake(TensorGame[Board]):
    config: SnakeConfig
    shows_its_input = True
    uniforms_per_step = 2

    def _cells(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's x and y, to broadcast against (rows, columns, envs)."""
        index = torch.arange(self.config.size, device=like.device).float()
        return index[None, :, None], index[:, None, None]

    def reset(self, noise: Tensor) -> Board:
        xs, ys = self._cells(noise)
        size = self.config.size
        zero = torch.zeros_like(noise[0])
        middle = size // 2
        life = where((ys == middle) & (xs <= middle), (xs - middle + FIRST_LENGTH).clamp(min=0), 0) + zero
        # A free cell: one of all but the snake's, counted on from the head.
        cell = (noise[0] * (size**2 - FIRST_LENGTH)).floor() + middle * size + middle + 1
        cell = where(cell >= size**2, cell - size**2, cell)
        food_y = ((cell + 0.5) / size).floor()
        return Board(
            zero + middle, zero + middle, zero + 1, zero, cell - food_y * size, food_y, zero + FIRST_LENGTH, zero, life
        )

    def _turn(self, board: Board, action: Tensor) -> tuple[Tensor, Tensor]:
        if self.config.actions == 3:
            turn = (action == 2).float() - (action == 1).float()
            return where(turn == 0, board.dx, -turn * board.dy), where(turn == 0, board.dy, turn * board.dx)
        dx, dy = (action == 1).float() - (action == 3).float(), (action == 2).float() - (action == 0).float()
        back = dx * board.dx + dy * board.dy < 0
        return where(back, board.dx, dx), where(back, board.dy, dy)

    def transition(self, state: Board, action: Tensor, noise: Tensor) -> tuple[Board, Outcome]:
        config = self.config
        xs, ys = self._cells(noise)
        dx, dy = self._turn(state, action)
        x, y = state.x + dx, state.y + dy
        ate = (x == state.food_x) & (y == state.food_y)
        length = state.length + ate.float()
        shrink = 1 - ate.float()
        outside = (torch.minimum(x, y) < 0) | (torch.maximum(x, y) >= config.size)
        dead = outside | (_life_at(state.life, x, y) > shrink)
        life = where((xs == x) & (ys == y), length, (state.life - shrink).clamp(min=0))

        row = _choose((life == 0).float().sum(1), noise[0])
        column = _choose((_life_at(life, xs[0], row) == 0).float(), noise[1])
        food_x, food_y = where(ate, column, state.food_x), where(ate, row, state.food_y)
        board = Board(x, y, dx, dy, food_x, food_y, length, where(ate, 0, state.hunger + 1), life)

        reward = where(dead, config.death_reward, where(ate, config.food_reward, config.step_reward))
        terminated = dead | (length == config.size**2)
        starved = board.hunger >= config.patience * config.size**2
        return board, Outcome(reward, terminated, truncated=starved, score_delta=ate.float())

    def observation(self, state: Board) -> Tensor:
        if self.config.observation == "grid":
            return torch.cat([torch.stack(state[:7]), state.life.flatten(0, 1)]).T.contiguous()
        xs, ys = self._cells(state.x)
        size = self.config.size
        x, y, dx, dy = state[:4]

        def relative(to_x: Tensor, to_y: Tensor) -> tuple[Tensor, Tensor]:
            """How far ahead of the head, and how far to its right."""
            return (to_x - x) * dx + (to_y - y) * dy, (to_y - y) * dx - (to_x - x) * dy

        def room(ux: Tensor, uy: Tensor) -> Tensor:
            """Free cells in a straight line. A cell that the tail will have left by then is free."""
            wall = (size - 1) / 2 - (x - (size - 1) / 2) * ux - (y - (size - 1) / 2) * uy
            along = xs[0] + 1
            blocked = _life_at(state.life, x + along * ux, y + along * uy) > along
            return torch.minimum(where(blocked, along - 1, size).amin(0), wall).clamp(min=0)

        rooms = [room(dx, dy), room(dy, -dx), room(-dy, dx)]
        food = relative(state.food_x, state.food_y)
        tail_cell = where(state.life == 1, ys * size + xs, 0).sum((0, 1))
        tail_y = ((tail_cell + 0.5) / size).floor()
        tail = [way / size for way in relative(tail_cell - tail_y * size, tail_y)]
        # How many more of the body's cells lie east than west of the head, and south than north.
        east = where(state.life > 0, (xs - x).clamp(-1, 1), 0).sum((0, 1))
        south = where(state.life > 0, (ys - y).clamp(-1, 1), 0).sum((0, 1))
        body_side = [way / state.length for way in relative(x + east, y + south)]
        corners = [_life_at(state.life, x + dx - side * dy, y + dy + side * dx) / state.length for side in (-1, 1)]
        centre = [way / size for way in relative(x * 0 + (size - 1) / 2, y * 0 + (size - 1) / 2)]
        columns = [
            *(free == 0 for free in rooms),
            *(free / size for free in rooms),
            *(way.sign() for way in food),
            dx,
            dy,
        ]
        return as_rows(
            [*columns, *(way / size for way in food), *tail, *body_side, *corners, *centre, state.length / size**2]
        )

    def features(self, observation: Tensor) -> Tensor:
        """The grid, with a border for the walls: (batch, planes, size + 2, size + 2)."""
        if self.config.observation != "grid":
            return observation
        size = self.config.size
        x, y, dx, dy, food_x, food_y, length = observation[:, :7, None, None].unbind(1)
        index = torch.arange(-1, size + 1, device=observation.device)

        def one_cell(at_x: Tensor, at_y: Tensor) -> Tensor:
            return ((index == at_x) & (index[:, None] == at_y)).float()

        life = observation[:, 7:].unflatten(1, (size, size))
        # Brighter toward the head, so that the network can tell which cells will be free soon.
        body = torch.nn.functional.pad(where(life > 0, 0.5 + 0.5 * life / length, 0), (1, 1, 1, 1), value=1)
        planes = [body, one_cell(food_x, food_y)]
        if self.config.show_head:
            planes.append(one_cell(x, y))
        if self.config.show_direction:
            planes.append(one_cell(x + dx, y + dy))
        return torch.stack(planes, 1)

    def render_state(self, state: Board) -> Tensor:
        return torch.cat(
            [torch.stack([state.food_x[0], state.food_y[0], state.length[0]]), state.life[..., 0].flatten()]
        )

    def scene(self, render_state: Sequence[float]) -> Scene:
        food_x, food_y, length, *life = map(int, render_state)
        size = self.config.size
        side = size + 2
        boxes = [Box(*place, WALL) for edge in (0, side - 1) for place in ((0, edge, side, 1), (edge, 0, 1, side))]
        for cell, left in sorted(((cell, left) for cell, left in enumerate(life) if left), key=lambda pair: pair[1]):
            boxes.append(Box(cell % size + 1, cell // size + 1, 1, 1, HEAD if left == length else BODY))
        boxes.append(Box(food_x + 1, food_y + 1, 1, 1, FOOD))
        return Scene(side, side, 1, BACKGROUND, boxes, [Label(side / 2, 0.5, str(length - FIRST_LENGTH), WHITE)])
