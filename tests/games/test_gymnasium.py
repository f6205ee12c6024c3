"""Games to and from Gymnasium."""

import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from smartpong.core.errors import SmartPongError
from smartpong.inference.policy import Policy
from smartpong.service.placement import Placement
from tests.helpers import config_of, game_of, play, tiny, train, trainer_of

IDS = ["smartpong/Pong-v0", "smartpong/ClassicPong-v0", "smartpong/Snake-v0", "smartpong/Car-v0"]
VARIANTS = [(IDS[0], {"observation": "pixels", "size": 20}), (IDS[2], {"observation": "grid", "actions": 4})]


@pytest.mark.parametrize(("name", "options"), [(name, {}) for name in IDS] + VARIANTS)
@pytest.mark.filterwarnings("error::UserWarning")
def test_built_in_games_pass_the_checker_in_every_render_mode(name, options, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    check_env(gymnasium.make(name, **options).unwrapped)
    batch = gymnasium.make_vec(name, 3, render_mode="rgb_array", **options)
    batch.reset(seed=1)
    for _ in range(30):
        assert batch.step(batch.action_space.sample())[0] in batch.observation_space
    assert [len(np.unique(picture.reshape(-1, 3), axis=0)) > 2 for picture in batch.render()] == [True] * 3


@pytest.mark.parametrize(("name", "options"), [(name, {}) for name in IDS] + VARIANTS)
def test_a_copy_or_a_pickle_goes_on_with_the_same_game(name, options):
    env = gymnasium.make(name, **options)
    env.reset(seed=1)
    env.step(1)
    twins = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for count in range(30):
        first, *others = (twin.step(count % 3)[0] for twin in twins)
        assert all(np.array_equal(first, other) for other in others)


def test_a_batch_takes_a_time_limit():
    batch = gymnasium.make_vec(IDS[0], 2, max_episode_steps=3)
    first = batch.reset(seed=0)[0]
    steps = [batch.step(np.array([2, 3])) for _ in range(7)]
    assert [count for count, step in enumerate(steps) if step[3].all()] == [2, 6]
    assert np.array_equal(steps[3][0], first) and not any(step[2].any() for step in steps)


@pytest.mark.parametrize(("name", "options"), [*VARIANTS, (IDS[0], {"observation": "pixels", "difference": True})])
def test_pictures_are_bytes_of_a_size_for_the_usual_cnn_and_a_policy_takes_them(name, options):
    env = gymnasium.make(name, **options)
    env.reset(seed=0)
    picture = [env.step(2)[0] for _ in range(25 if name == IDS[0] else 1)][-1]
    space, batch = env.observation_space, env.unwrapped.batch
    assert space == gymnasium.spaces.Box(0, 255, space.shape, np.uint8) and min(space.shape[1:]) >= 36
    trainer = trainer_of(tiny("dqn", batch.config.model_dump(), precision="float32"))
    expected = trainer.agent.act(batch.game.observe(), torch.zeros(1)).outputs[:, 0]
    assert Policy(trainer.config, trainer.snapshot().state).outputs(picture) == pytest.approx(expected, abs=1e-3)


def test_a_learner_and_an_id_are_a_whole_config_that_learns():
    (config,) = Placement().prepare(["ppo"], {"game": "CartPole-v1", "steps": "30k"}, ".", "")
    trainer = trainer_of(config)
    train(trainer, 24)
    assert config.name == "CartPole-v1-ppo" and train(trainer, 6).metrics["episode.reward"] > 150


def test_every_documented_id_builds_in_a_fresh_process():
    code = f"import gymnasium, smartpong.games\nfor name in {IDS}: print(gymnasium.make(name).reset()[0].shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "(16,)",
        "(7,)",
        "(21,)",
        "(5,)",
    ]


def test_the_replica_takes_the_emulators_keywords():
    config = gymnasium.make(IDS[0]).unwrapped.batch.config
    assert (config.frameskip, config.sticky, config.actions) == (4, 0.25, 6)
    config = gymnasium.make(IDS[0], frameskip=2, repeat_action_probability=0).unwrapped.batch.config
    assert (config.frameskip, config.sticky) == (2, 0)


@pytest.mark.parametrize(
    ("settings", "frames", "sticky"),
    [
        ({"id": "ALE/Pong-v5"}, (40, 40), 0.25),
        ({"id": "pongnoframeskip-v4"}, (10, 10), 0),
        ({"id": "Pong-v0", "observation": "pixels"}, (21, 39), 0.25),
        ({"id": "ALE/Pong-v5", "frameskip": 2, "sticky": 0}, (20, 20), 0),
        ({"id": "ale/breakout-v5", "observation": "state"}, (40, 40), 0.25),
    ],
)
def test_frames_are_skipped_once_as_the_config_says(settings, frames, sticky):
    game = game_of(envs=1, **settings)
    ale = game.singles.envs[0].unwrapped.ale
    before = ale.getEpisodeFrameNumber()
    for _ in range(10):
        play(game, 0)
    assert frames[0] <= ale.getEpisodeFrameNumber() - before <= frames[1]
    assert ale.getFloat("repeat_action_probability") == sticky


def test_the_native_vector_env_plays_the_same_game_as_the_single_one():
    game = game_of(id="ALE/Breakout-v5", envs=1, sticky=0, max_steps=60, noop_max=0, fire_reset=False)
    single = gymnasium.make("ALE/Breakout-v5", repeat_action_probability=0)
    single.reset(seed=0)
    assert game.config.native and not game.observe()[0, :3].any() and game.observe()[0, 3].any()
    for count in range(1, 61):
        step, (_, reward, *_, info) = play(game, count % 4), single.step(count % 4)
        assert step.info.score_delta == reward
    assert (info["episode_frame_number"], step.info.truncated, step.info.length) == (240, 1, 60)
    assert not play(game, 0).observation[0, :3].any()


def test_no_transition_crosses_episodes_and_a_cut_keeps_its_last_observation():
    trainer = trainer_of(
        {"compile": False, "game": {"id": "tests.toys:Counter-v0", "envs": 2}, "agent": {"id": "a2c", "rollout": 20}}
    )
    episodes, rollout = train(trainer, 1).episodes, trainer.latest.rollout
    following = torch.cat([rollout.observation[1:], rollout.last_observation[None]])
    assert (following - rollout.observation)[rollout.valid > 0].unique(dim=0).tolist() == [[0, 1]]
    assert following[(rollout.done > 0) & (rollout.terminal == 0)][:, 1].unique().tolist() == [5]
    assert following[(rollout.done > 0) & (rollout.terminal > 0)][:, 1].unique().tolist() == [3]
    assert episodes["reward"].tolist() == episodes["length"].tolist() == [3, 3, 5, 5] * 2
    assert episodes["truncated"].tolist() == [False, False, True, True] * 2


def test_a_table_solves_a_game_whose_observation_is_an_index():
    game = {"id": "FrozenLake-v1", "envs": 16, "options": {"is_slippery": False}}
    trainer = trainer_of(
        {"steps": 30_000, "compile": False, "game": game, "agent": {"id": "qtable", "epsilon": "1..0", "rollout": 4}}
    )
    train(trainer, 440)
    assert train(trainer, 25).metrics["episode.reward"] > 0.9


def test_other_games_send_small_pictures():
    trainer = trainer_of({"compile": False, "game": {"id": "CartPole-v1", "envs": 2}, "agent": "random"})
    train(trainer, 2)
    frames = trainer.metrics.recent_frames.clip()
    assert len(frames) == 32 and all(200 < len(frame.scene) < 5000 for frame in frames)


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        ({"id": "Pendulum-v1"}, "need Discrete"),
        ({"id": "CartPol-v1"}, "CartPole"),
        ({"id": "nowhere:Game-v0"}, "no module nowhere"),
        ({"id": "CartPole-v1", "frameskip": 2}, "for Atari games"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused_with_the_reason(game, reason):
    with pytest.raises(SmartPongError, match=reason):
        config_of({"game": game})
