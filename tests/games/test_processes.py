"""Emulators in several processes."""

import pytest
import torch

from smartpong.core.errors import SmartPongError
from tests.helpers import game_of, gone, play


@pytest.mark.parametrize(
    "settings",
    [
        {"id": "ALE/Pong-v5", "observation": "pixels", "reward": "dense"},
        {"id": "ALE/Breakout-v5", "observation": "state", "max_steps": 40},
    ],
)
def test_the_games_do_not_depend_on_the_number_of_processes(settings):
    alone, spread = (game_of(5, envs=3, emulator_threads=cores, **settings) for cores in (1, 2))
    for action in torch.randint(4, (90, 3), generator=torch.Generator().manual_seed(0)):
        expected, step = play(alone, action), play(spread, action)
        assert all(map(torch.equal, (*step[:5], *step.info), (*expected[:5], *expected.info)))
    assert spread.scene(step.render_state.tolist()) == alone.scene(expected.render_state.tolist())
    spread.close()
    assert [gone(process.pid) for process in spread.singles.env.processes] == [True, True]


def test_a_process_that_dies_fails_the_step():
    game = game_of(id="ALE/Pong-v5", envs=2, emulator_threads=2)
    game.singles.env.processes[0].kill()
    with pytest.raises(SmartPongError, match="has died"):
        play(game, 0), play(game, 0)
    game.close()
