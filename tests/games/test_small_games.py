"""Classic Pong, Snake and the car."""

import math

import numpy as np
import pytest
import torch

from smartpong.core.errors import SmartPongError
from smartpong.games.car import maps as car_maps
from tests.helpers import config_of, game_of, play

MAP = "..........\n.C..SS..G.\n....~#....\n"


def test_classic_ends_at_21_and_a_perfect_opponent_never_misses():
    game, generator = game_of(id="classic", envs=64, opponent_skill=1, ball_speed=8), torch.Generator().manual_seed(0)
    steps = [play(game, torch.randint(3, (64,), generator=generator), generator) for _ in range(600)]
    assert {float(step.info.score[env]) for step in steps for env in step.done.nonzero()} == {-21}


def test_classic_is_won_by_hitting_with_the_paddles_edge():
    game, generator = game_of(id="classic", envs=64), torch.Generator().manual_seed(0)
    for _ in range(800):
        offset = game.current.y + game.current.vy - game.current.player + 8 * game.current.vy.sign()
        step = play(game, torch.where(offset < -2, 1, torch.where(offset > 2, 2, 0)), generator)
    assert step.info.score.min() >= 0 and step.info.score.mean() > 1


@pytest.mark.parametrize("actions", [3, 4])
def test_snake_agrees_with_a_plain_list_of_cells(actions):
    game, random = (
        game_of(id="snake", envs=1, size=4, actions=actions, step_reward=-0.5, patience=100),
        np.random.default_rng(0),
    )
    body, heading, longest = [(2, 2), (1, 2), (0, 2)], (1, 0), 0
    for _ in range(1500):
        food, (dx, dy) = (int(game.current.food_x), int(game.current.food_y)), heading
        assert food not in body and min(food) >= 0 and max(food) < 4
        turns = [heading, (dy, -dx), (-dy, dx)] if actions == 3 else [(0, -1), (1, 0), (0, 1), (-1, 0)]
        turns = [heading if turn == (-dx, -dy) else turn for turn in turns]
        heads = [(body[0][0] + x, body[0][1] + y) for x, y in turns]
        deadly = [head in body[:-1] or min(head) < 0 or max(head) > 3 for head in heads]
        assert actions == 4 or game.observe()[0, :3].tolist() == deadly
        action = int(np.argmin(np.array(deadly) + 1.05 * random.random(actions)))
        step, ate = play(game, action), heads[action] == food
        heading, body = turns[action], [heads[action], *(body if ate else body[:-1])]
        assert float(step.reward) == (-10 if deadly[action] else 10 if ate else -0.5)
        assert (bool(step.done), step.info.score) == (deadly[action] or len(body) == 16, len(body) - 3)
        if step.done:
            play(game, 0)
            longest, body, heading = max(longest, len(body)), [(2, 2), (1, 2), (0, 2)], (1, 0)
    assert longest >= 8


def test_food_lands_evenly_on_the_free_cells():
    game = game_of(id="snake", envs=48_000, size=4)
    game.current.food_x.fill_(3), game.current.food_y.fill_(2)
    play(game, 0, torch.Generator().manual_seed(0))
    counts = (4 * game.current.food_y + game.current.food_x).long().bincount()
    np.testing.assert_allclose(counts, [4000] * 8 + [0] * 4 + [4000] * 4, rtol=0.07)


def test_a_starving_snake_is_cut_off():
    game = game_of(id="snake", envs=1, size=6, patience=0.5)
    game.current.food_x.fill_(0), game.current.food_y.fill_(0)
    *_, step = (play(game, 2) for _ in range(18))
    assert (step.info.truncated, step.terminal, step.info.reward) == (1, 0, 0)


def test_the_grid_shows_what_is_switched_on():
    game = game_of(id="snake", envs=1, size=4, observation="grid")
    body, food, head, facing = game.features(game.observe())[0]
    assert body[3].tolist() == pytest.approx([1, 2 / 3, 5 / 6, 1, 0, 1]) and food.sum() == 1
    assert (head.nonzero().tolist(), facing.nonzero().tolist()) == ([[3, 3]], [[3, 4]])
    game = game_of(id="snake", envs=1, observation="grid", show_head=False, show_direction=False)
    assert game.features(game.observe()).shape == (1, 2, 12, 12)


def test_the_car_feels_each_terrain(tmp_path):
    (tmp_path / "map.txt").write_text(MAP)
    game = game_of(id="car", envs=1, map=str(tmp_path / "map.txt"), road_reward=1, sand_reward=10, goal_reward=100)
    game.current.heading.fill_(0)
    assert game.observe()[0, 3:].tolist() == [1, 0]
    steps = [play(game, 0) for _ in range(8)]
    assert np.diff([0] + [float(step.info.reward) for step in steps]).tolist() == [1, 1, 10, 10, 10, 1, 1, 100]
    assert (steps[-1].done, steps[-1].info.score) == (1, 1)
    play(game, 0)
    game.current.x.fill_(5.5), game.current.y.fill_(1.8), game.current.heading.fill_(math.pi / 2)
    assert float(play(game, 0).info.reward) == pytest.approx(-0.3) and game.current.y == 1.8


def test_circling_on_the_road_does_not_pay():
    game = game_of(id="car", envs=32, maps=8)
    assert (sum(play(game, 1).reward for _ in range(180)) < 0).all()


def test_maps_come_from_the_seed():
    first, again, other = (car_maps.generate(4, seed).terrain for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any() and set(first.ravel()) == set(range(5))


@pytest.mark.parametrize(
    "text", ["\ufeff" + MAP, MAP.replace("\n", "\r\n"), MAP.lower(), "\n" + MAP.replace("\n", "  \n") + "\n"]
)
def test_a_map_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "my map é.txt").write_bytes(text.encode())
    assert config_of({"game": {"id": "car", "map": str(tmp_path / "my map é.txt")}}).game.drawing == tuple(MAP.split())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (MAP + "...\n", "line 4 has 3 cells"),
        (MAP.replace("~", "x"), "line 3: 'X'"),
        ("C..", "G for the goal"),
        ("", "rows"),
    ],
)
def test_a_faulty_map_is_refused_naming_the_file_and_line(tmp_path, text, reason):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(SmartPongError, match=f"map.txt.*{reason}"):
        config_of({"game": {"id": "car", "map": str(tmp_path / "map.txt")}})
