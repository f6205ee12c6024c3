"""What a Pong agent would do with the ball at each place of the court."""

import torch
from torch import Tensor

from smartpong.config.games.pong import PongConfig
from smartpong.config.run import RunConfig
from smartpong.games.pong import observation as pong_observation
from smartpong.games.pong import pixels, rules
from smartpong.games.pong.replica import Pong
from smartpong.protocol.answers import MapLayer
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.training.assembly import Arrays, load_agent

ROWS, COLUMNS = 32, 30
BALL_SPEED = 2  # pixels a frame, toward the agent
DIRECTIONS = {"level": 0, "falling": 1, "rising": -1}  # the ball's vy
PADDLE_Y = 120  # the agent's, at rest in the middle


def _court(vy: int, frames_ago: int) -> rules.Court:
    """An env for each place, row by row. The opponent is level with the ball, as it tries to be."""
    ys = torch.linspace(rules.TOP_WALL + 1, rules.BOTTOM_WALL - 1, ROWS).round().int()
    xs = torch.linspace(rules.OPPONENT_X + 2 * rules.PADDLE_DEPTH, rules.PLAYER_X, COLUMNS).round().int()
    y, x = (axis.flatten() for axis in torch.meshgrid(ys, xs, indexing="ij"))
    y = y - vy * frames_ago
    y = 2 * y.clamp(rules.TOP_WALL, rules.BOTTOM_WALL) - y  # it came off the wall
    zero = torch.zeros_like(x)
    at_rest = rules.Court(*[zero] * len(rules.Court._fields))
    ball = {"x": x - BALL_SPEED * frames_ago, "y": y, "vx": zero - BALL_SPEED, "vy": zero + vy}
    return at_rest._replace(**ball, opponent=y, player=zero + PADDLE_Y)


def observations(game: PongConfig, vy: int) -> Tensor:
    if not game.stack:
        return pong_observation.state_observation(_court(vy, 0))
    ages = reversed(range(game.stack))
    return torch.stack([pixels.positions(_court(vy, age * game.frameskip)) for age in ages], 1)


def paddle_rows() -> tuple[float, float]:
    """Where the agent's paddle begins and ends, as fractions of the court's height."""
    paddle = pong_observation.sprites(0, 0, 0, PADDLE_Y)[1]
    top, bottom = pong_observation.COURT_TOP, pong_observation.COURT_BOTTOM
    return (paddle.top - top) / (bottom - top), (paddle.bottom - top) / (bottom - top)


def layers(config: RunConfig, game: PongConfig, arrays: Arrays) -> dict[str, MapLayer]:
    """By the ball's direction. `game` is the run's own, or the replica of it."""
    pong = Pong(game, 0, CPU.torch_device, Compiler(False))
    config = config.model_copy(update={"game": game})
    agent = load_agent(config, pong.observe(), pong.features, arrays, pong.sparse_features)
    found = {}
    for direction, vy in DIRECTIONS.items():
        uniform = torch.rand(ROWS * COLUMNS, generator=torch.Generator().manual_seed(0))
        decision = agent.act_greedy(observations(game, vy), uniform)
        values = decision.value.double().round(decimals=3).view(ROWS, COLUMNS)
        found[direction] = MapLayer(actions=decision.action.view(ROWS, COLUMNS).tolist(), values=values.tolist())
    return found
