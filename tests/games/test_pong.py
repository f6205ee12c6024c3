"""The replica beside the real emulator."""

import gymnasium
import numpy as np
import pytest
import torch

from smartpong.games.painting import paint
from smartpong.games.pong import pixels
from smartpong.games.pong.emulated import ADDRESSES, SIGNED_ADDRESSES
from smartpong.games.pong.rules import FIRST_COUNTER, START, Court, play_frame
from smartpong.training.scores import implied_score
from tests.helpers import game_of, play

pytestmark = pytest.mark.timeout(1200)  # whole games, frame by frame, take long on a loaded machine

BOTH = {"id": "pong"}, {"id": "ALE/Pong-v5", "noop_max": 0}

GAMES = 6


def rally(ram, random, aim, sloppiness):
    """Follows the ball with one end of the paddle or the other, fires at random, and sometimes wanders off."""
    if random.random() < sloppiness:
        return int(random.integers(6))
    offset = int(ram[54]) - int(ram[60]) - aim if ram[54] else 0
    move = 0 if abs(offset) < 4 else 2 if offset < 0 else 3
    return (move + 2 if move else 1) if random.random() < 0.3 else move


@pytest.fixture(scope="module")
def recorded():
    """Whole games, frame by frame: RAM before and after, the action, the reward, the end, and the grey screen."""
    games = []
    for seed, sloppiness in enumerate(np.linspace(0, 0.9, GAMES)):
        env = gymnasium.make("ALE/Pong-v5", obs_type="ram", frameskip=1, repeat_action_probability=0).unwrapped
        random, ram, over, frames = np.random.default_rng(seed), env.reset(seed=seed)[0], False, []
        while not over:
            if len(frames) % 97 == 0:
                aim = random.integers(-1, 14)
            action = rally(ram, random, aim, sloppiness)
            after, reward, over, _, _ = env.step(action)
            frames.append((after, action, reward, env.ale.getScreenGrayscale() if len(frames) % 7 == 0 else None))
            ram = after
        games.append(frames)
    return games


def test_every_value_agrees_with_the_emulator_on_every_frame(recorded):
    longest = max(map(len, recorded))
    actions = torch.tensor([[frame[1] for frame in game] + [0] * (longest - len(game)) for game in recorded]).T.int()
    court, history = Court(*torch.tensor(START, dtype=torch.int32)[:, None].expand(-1, GAMES)), []
    with torch.inference_mode():
        for action in actions:
            court = play_frame(court, action)
            history.append(torch.stack(court))
    replica = dict(zip(Court._fields, torch.stack(history, 2).numpy(), strict=True))
    replica["counter"] = (replica["frame"] + FIRST_COUNTER) % 256

    for number, game in enumerate(recorded):
        ram = np.stack([frame[0] for frame in game])
        ours = {name: values[number, : len(game)] for name, values in replica.items()}
        for addresses, source in (
            (ADDRESSES | {"player_next": 60, "counter": 8}, ram),
            (SIGNED_ADDRESSES, ram.view(np.int8)),
        ):
            for name, address in addresses.items():
                np.testing.assert_array_equal(ours[name], source[:, address], name)
        assert np.diff(ours["player_score"] - ours["opponent_score"], prepend=0).tolist() == [
            frame[2] for frame in game
        ]
        assert (np.maximum(ours["player_score"], ours["opponent_score"]) == 21).nonzero()[0].tolist() == [len(game) - 1]

    # The player was good enough to put every rule to work.
    ram = np.concatenate([[frame[0] for frame in game] for game in recorded])
    x, y, vx, vy = ram[:, 49], ram[:, 54], ram[:, 58].view(np.int8), ram[:, 56].view(np.int8)
    assert set(vx.tolist()) >= {-4, -3, -2, -1, 1, 2, 3, 4} and set(vy.tolist()) >= {-3, -2, -1, 0, 1, 2}
    for side in (x <= 68, x >= 188):
        assert (side & (y > 0) & (y <= 48)).any() and (side & (y >= 203)).any()
    assert ram[:, 14].max() >= 15 and ram[:, 13].max() == 21 and {38, 203} <= set(ram[:, 51].tolist())


def test_the_picture_agrees_with_the_real_screen_over_whole_games(recorded):
    pictured = [(frame[0], frame[3]) for game in recorded for frame in game[2:] if frame[3] is not None]
    wrong = []
    for first in range(0, len(pictured), 500):
        ram, screens = map(np.stack, zip(*pictured[first : first + 500], strict=True))
        drawn = pixels.draw(torch.from_numpy(ram[:, [49, 54, 50, 51]]).float(), 80)
        real = pixels.fractions(pixels.count_foreground(torch.from_numpy(screens), 80), 80)
        wrong += (4 * (drawn - real).abs().sum((1, 2))).tolist()  # in screen pixels
    # The console sometimes draws the ball a row off, or a row taller or shorter.
    assert np.mean(np.array(wrong) == 0) > 0.9
    assert max(wrong) <= 8  # never more than the ball itself


@pytest.mark.parametrize("actions", [6, 3, 2])
def test_the_agent_sees_the_same_on_the_replica_and_the_emulator(actions):
    replica, real = (game_of(envs=2, sticky=0, actions=actions, reward="dense", **game) for game in BOTH)
    assert torch.equal(replica.observe(), real.observe())
    generator, resets = torch.Generator().manual_seed(actions), 0
    for _ in range(1100 if actions == 6 else 150):
        action = torch.randint(actions, (2,), generator=generator)
        ours, theirs = play(replica, action), play(real, action)
        going = ours.done == 0  # the emulator stops in the middle of a game's last step
        assert torch.equal(ours.observation[going], theirs.observation[going])
        for name in ("reward", "terminal", "done", "valid"):
            assert torch.equal(getattr(ours, name), getattr(theirs, name))
        assert torch.equal(torch.stack(ours.info), torch.stack(theirs.info))
        resets += int((ours.valid == 0).sum())
    assert resets or actions != 6


@pytest.mark.parametrize("settings", [{"size": 40, "frames": 3}, {"difference": True}, {"reward": "dense"}])
def test_stacked_pixels_are_alike_on_both(settings):
    replica, real = (game_of(envs=1, sticky=0, observation="pixels", **settings, **game) for game in BOTH)
    gaps = []
    for step in range(200):
        ours, theirs = (game.features(play(game, step // 3 % 6).observation) for game in (replica, real))
        assert ours.shape[1:] == theirs.shape[1:] == replica.config.shape
        gaps.append(float((ours - theirs).abs().sum() / ours.abs().sum().clamp(min=1)))
    assert np.median(gaps) == 0 and np.mean(gaps[4:]) < 0.03


def test_actions_stick_on_each_frame_with_the_given_chance():
    game = game_of(id="pong", envs=100_000, sticky=0.25)
    play(game, 2, torch.Generator().manual_seed(0))
    turned = (START[Court._fields.index("resistance")] - game.current.resistance) // 23_000
    expected = [0.25**4, 0.75 * 0.25**3, 0.75 * 0.25**2, 0.75 * 0.25, 0.75]
    np.testing.assert_allclose(turned.bincount() / 100_000, expected, atol=0.004)


def test_a_game_is_cut_at_the_frame_limit_and_is_not_over():
    game = game_of(id="pong", envs=1)
    game.current.frame.fill_(108_000 - 4)
    step = play(game, 0)
    assert (step.done, step.info.truncated, step.terminal) == (1, 1, 0)


def test_dense_rewards_leave_the_stored_reward_alone():
    game = game_of(id="pong", envs=1, reward="dense")
    steps = [play(game, 2) for _ in range(100)]
    assert sum(float(step.reward) for step in steps) < float(steps[-1].info.reward) == steps[-1].info.score < 0


def test_the_implied_score_matches_simulated_games():
    points = np.random.default_rng(0).random((20_000, 41)) < 0.7
    won, lost = points.cumsum(1), (~points).cumsum(1)
    last = (np.maximum(won, lost) >= 21).argmax(1)
    assert implied_score(7, 3, 21) == pytest.approx((won - lost)[np.arange(20_000), last].mean(), abs=0.1)
    assert (implied_score(5, 0, 21), implied_score(0, 0, 21)) == (21, None)


def test_the_scene_has_the_real_screens_colours():
    env = gymnasium.make("ALE/Pong-v5", repeat_action_probability=0)
    env.reset(seed=0)
    game = game_of(id="pong", envs=1, sticky=0)
    for _ in range(22):
        screen = env.step(0)[0]
        play(game, 0)
    np.testing.assert_array_equal(paint(game.scene(game.render_state(game.current).tolist()))[24:], screen[24:])
