"""Atari as the papers play it."""

import contextlib
import io
import json

import gymnasium
import numpy as np
import pytest
import torch

from smartpong.config.run import build
from smartpong.inference.export import export
from smartpong.inference.export_hint import what_it_takes
from smartpong.store.migrations import migrated
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.training.evaluation_plan import make_evaluator
from smartpong.training.external_evaluation import ExternalEvaluator
from tests.helpers import config_of, game_of, play, tiny, trainer_of

BREAKOUT = {"id": "ALE/Breakout-v5", "sticky": 0, "emulator_threads": 1}
SMALL = {"id": "a2c", "network": "mlp", "hidden": [8]}


@pytest.mark.parametrize("observation", ["pixels", "state"])
def test_the_ball_is_served_and_a_lost_life_ends_returns_and_not_the_game(observation):
    game = game_of(envs=1, observation=observation, episodic_life=True, max_steps=70, **BREAKOUT)
    steps = [play(game, 0) for _ in range(70)]
    assert sum(step.terminal for step in steps) == 1 and [int(step.done) for step in steps] == [0] * 69 + [1]


def test_a_policy_that_never_fires_still_ends_its_game():
    trainer = trainer_of(tiny(SMALL, BREAKOUT | {"envs": 1, "observation": "state"}))
    state = trainer.snapshot().state | {"agent.network.head.bias": np.array([99, 0, 0, 0, 0], np.float32)}
    with contextlib.closing(ExternalEvaluator(trainer.config, trainer.config.game)) as evaluator:
        episodes = evaluator.play(state, 1, 0, with_frames=False).episodes
    assert not episodes["truncated"][0] and episodes["length"][0] < 5000


@pytest.mark.parametrize("game_id", ["PongNoFrameskip-v4", "MsPacmanNoFrameskip-v4"])
def test_games_with_no_sticky_actions_start_differently(game_id):
    game = game_of(id=game_id, envs=3, observation="state", emulator_threads=1)
    assert len(np.unique(game.frames, axis=0)) > 1


def test_a_short_run_is_followed_by_a_short_evaluation():
    config = config_of(tiny("random", {"id": "ALE/Freeway-v5", "observation": "state", "emulator_threads": 1}))
    with contextlib.closing(make_evaluator(config, CPU)) as evaluator:
        config = config.model_copy(update={"eval_episodes": 100})
        assert evaluator.at_end(config, {}, 4000, Compiler(False), lambda steps: False).steps < 5000


def test_pong_takes_the_consoles_switches():
    game = game_of(id="ALE/Pong-v5", envs=1, options="{difficulty = 1}")
    assert game.singles.envs[0].spec.kwargs["difficulty"] == 1
    assert "difficulty=1" in what_it_takes(game.config)


@pytest.mark.parametrize("settings", [{"size": 84}, {"size": 40, "options": {"mode": 0}}])
def test_the_export_sees_what_training_saw(settings):
    game = BREAKOUT | settings | {"id": "ALE/SpaceInvaders-v5", "envs": 1, "noop_max": 0, "fire_reset": False}
    trainer = trainer_of(tiny(SMALL, game))
    file = io.BytesIO()
    export(trainer.config, trainer.snapshot().state, file)
    policy = torch.export.load(io.BytesIO(file.getvalue())).module()
    env = eval(what_it_takes(trainer.config.game), {"gymnasium": gymnasium})
    policy(torch.as_tensor(env.reset(seed=0)[0]))
    for count in range(60):
        policy(torch.as_tensor(env.step(count % 6)[0]))
        difference = (policy.frames - play(trainer.game, count % 6).observation).abs()
        assert difference.max() <= 1 and difference.mean() < 0.01


@pytest.mark.parametrize("game_id", ["ALE/Breakout-v5", "PongNoFrameskip-v4", "Taxi-v4"])
def test_an_earlier_releases_run_keeps_its_rules(game_id):
    stored = {"id": game_id, "envs": 1, "observation": "state", "frameskip": None, "sticky": None}
    facts = {"low": [], "high": [], "first_index": 0, "first_action": 0, "steps_per_second": 15}
    facts |= {"varying_frameskip": False, "brightest": 255, "channels_first": False}
    if game_id == "Taxi-v4":
        stored |= {"max_steps": 300, "facts": facts | {"kind": "index", "shape": [500], "actions": list("012345")}}
    elif "Pong" not in game_id:
        stored["facts"] = facts | {"kind": "atari", "shape": [128], "actions": ["noop", "fire", "right", "left"]}
    config = build(migrated(json.loads(json.dumps(tiny("random", stored)))))
    game = trainer_of(config).game
    assert not config.game.masked and config.game.evaluation_epsilon == 0
    if game_id == "Taxi-v4":
        assert [int(play(game, 4).done) for _ in range(200)].index(1) == 199
    else:
        assert game.singles.envs[0].unwrapped.ale.getEpisodeFrameNumber() == 0
