"""The first layer that visits only a picture's lit blocks."""

import numpy as np
import pytest
import torch

from smartpong.games.pong import pixels
from tests.helpers import AGENTS, game_of, same_arrays, tiny, train, trainer_of

PICTURE = {"id": "pong", "envs": 8, "observation": "pixels", "size": 20}


@pytest.mark.parametrize("size", [20, 40, 80])
@pytest.mark.parametrize("difference", [False, True])
def test_the_lit_blocks_are_the_whole_picture(size, difference):
    game = game_of(**PICTURE | {"size": size, "difference": difference, "frames": 2})
    random = torch.Generator().manual_seed(size)
    ranges = (45, 212), (0, 215), (0, 215), (38, 205)  # of the ball's x and y, the opponent and the player
    frames = torch.stack([torch.randint(*ends, (1500, 2), generator=random) for ends in ranges], -1).float()
    frames[:500, :, 0] = torch.tensor([66, 190])  # at a paddle
    frames[:10, 0] = 0  # before the episode
    picture = game.features(frames).flatten(1)
    index, value = game.sparse_features(frames)
    assert torch.equal(torch.zeros_like(picture).scatter_add_(1, index.long(), value), picture)


def dense_trainer(table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pixels, "LitBlocks", lambda *_: None)
        return trainer_of(table)


@pytest.mark.parametrize(
    "agent", [{"id": "ppo", "optimizer": "muon"}, {"id": "dqn"}, {"id": "reinforce", "batch_episodes": 1}]
)
def test_it_learns_and_stores_what_the_dense_layer_does(agent, monkeypatch):
    table = tiny(AGENTS[agent["id"]] | agent | {"hidden": [16, 8], "lr": 1e-4}, PICTURE, precision="float32")
    dense, sparse = dense_trainer(table, monkeypatch), trainer_of(table)
    assert sparse.agent.network.transposed and not dense.agent.network.transposed
    train(dense, 8)
    state, buffers = dense.snapshot()
    assert sparse.load(state | buffers) == [] and same_arrays(sparse.snapshot().state, state)

    sparse.step = dense.step
    train(dense, 2), train(sparse, 2)
    assert not same_arrays(dense.snapshot().state, state)
    for name, expected in dense.snapshot().state.items():
        np.testing.assert_allclose(sparse.snapshot().state[name], expected, rtol=1e-3, atol=2e-5, err_msg=name)
