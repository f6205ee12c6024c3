"""The shared parts, against torch's own or values worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn, tensor

from smartpong.agents.parts.actions import explore, sample
from smartpong.agents.parts.optimizer import MUON_BETA, MUON_GAIN, Optimizer
from smartpong.agents.parts.replay import ReplayMemory
from smartpong.agents.parts.returns import discounted_returns
from smartpong.agents.parts.sampling import systematic_sample
from smartpong.core.agent import Rollout
from smartpong.tensors.devices import CPU
from tests.helpers import tiny, train, trainer_of


def column(*values):
    return tensor(values).float()[:, None]


@pytest.mark.parametrize(("lam", "expected"), [(0, [6, 12, 18]), (1, [6.5, 11, 18]), (0.5, [6.375, 11.5, 18])])
def test_lambda_goes_from_one_step_td_to_monte_carlo(lam, expected):
    zeros = column(0, 0, 0)
    assert (
        discounted_returns(column(1, 2, 3), column(10, 20, 30), zeros, zeros, tensor(0.5), lam)[:, 0].tolist()
        == expected
    )


def test_a_time_limit_bootstraps_and_an_end_does_not():
    reward, value, ended = column(1, 100), column(8, 8), column(1, 0)
    assert discounted_returns(reward, value, column(0, 0), ended, tensor(0.5), 0.9)[0] == 1 + 0.5 * 8
    assert discounted_returns(reward, value, column(1, 0), ended, tensor(0.5), 0.9)[0] == 1


@pytest.mark.parametrize(
    ("kind", "decay", "reference"),
    [
        ("adam", 0.1, lambda p: torch.optim.AdamW(p, 0.05, (0.9, 0.99), 1e-5, weight_decay=0.1)),
        ("rmsprop", 0.0, lambda p: torch.optim.RMSprop(p, 0.05, 0.99, 1e-5)),
        ("sgd", 0.1, lambda p: torch.optim.SGD(p, 0.05, weight_decay=0.1)),
    ],
)
def test_optimisers_match_torch(kind, decay, reference):
    torch.manual_seed(0)
    ours = torch.randn(20)
    theirs = nn.Parameter(ours.clone())
    live = {"lr": tensor(0.05), "weight_decay": tensor(decay), "max_grad_norm": tensor(4.0)}
    optimizer, oracle = Optimizer(kind, SimpleNamespace(weights=ours), live, CPU), reference([theirs])
    for gradient in torch.randn(30, 20):
        optimizer.step(gradient * 9, when=tensor(False))
        optimizer.step(gradient)
        theirs.grad = gradient.clone()
        nn.utils.clip_grad_norm_([theirs], 4)
        oracle.step()
    torch.testing.assert_close(ours, theirs.data)


def test_muon_matches_torch_in_hidden_layers_and_adam_elsewhere():
    torch.manual_seed(0)
    settings = {"id": "ppo", "optimizer": "muon", "hidden": [32, 8], "lr": 0.01, "max_grad_norm": 0}
    agent = trainer_of(tiny(settings)).agent
    named = agent.network.named
    theirs = {name: nn.Parameter(weight.clone()) for name, weight in named(agent.network.weights).items()}
    hidden = ("0.weight", "1.weight")
    rate = 0.01 * MUON_GAIN / 0.2  # torch's own gain
    oracles = (
        torch.optim.Muon([theirs[name] for name in hidden], rate, 0, MUON_BETA, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([theirs[name] for name in theirs if name not in hidden], 0.01, (MUON_BETA, 0.99), 1e-5),
    )
    for gradient in torch.randn(10, len(agent.network.weights)):
        agent.optimizer.step(gradient)
        for name, part in named(gradient).items():
            theirs[name].grad = part.clone()
        for oracle in oracles:
            oracle.step()
    for name, weight in named(agent.network.weights).items():  # torch's iteration is in bfloat16
        torch.testing.assert_close(weight, theirs[name].data, atol=2e-3 if name in hidden else 1e-6, rtol=0)


@given(st.lists(st.integers(1, 10**9), min_size=1), st.integers(1, 1000), st.floats(0, 1, exclude_max=True, width=32))
def test_each_step_is_drawn_as_often_as_its_priorities_say(priorities, count, uniform):
    drawn = systematic_sample(tensor(priorities), count, tensor(uniform)).bincount(minlength=len(priorities)).numpy()
    assert drawn.sum() == count and (abs(drawn - count * np.array(priorities) / sum(priorities)) < 1 + 1e-6).all()


def test_sampling_follows_the_probabilities():
    probabilities = column(0.2, 0, 0.5, 0.3).expand(-1, 1000)
    assert sample(probabilities, (torch.arange(1000) + 0.5) / 1000).bincount().tolist() == [200, 0, 500, 300]


def test_exploration():
    q, live = column(1, 3, 3, 2), {"epsilon": tensor(0.2), "temperature": tensor(2.0), "softmax_epsilon": tensor(0.4)}
    assert explore(q, "epsilon-greedy", live)[:, 0].tolist() == pytest.approx([0.05, 0.45, 0.45, 0.05])
    odds = np.exp([0.5, 1.5, 1.5, 1])
    assert explore(q, "softmax", live)[:, 0].tolist() == pytest.approx(0.1 + 0.6 * odds / odds.sum())


@pytest.mark.parametrize("init", ["orthogonal", "xavier", "he"])
@pytest.mark.parametrize(("activation", "module"), [("relu", nn.ReLU), ("leaky-relu", nn.LeakyReLU), ("tanh", nn.Tanh)])
def test_the_network_is_what_torch_nn_would_build(activation, module, init):
    agent = {"id": "a2c", "hidden": [40, 30], "layer_norm": True, "activation": activation, "init": init}
    network = trainer_of(tiny(agent, precision="float32")).agent.network
    spread = {
        "orthogonal": nn.init.calculate_gain(activation.split("-")[-1]) / 40**0.5,
        "xavier": (2 / 70) ** 0.5,
        "he": (2 / 40) ** 0.5,
    }
    assert network.named(network.weights)["1.weight"].std() == pytest.approx(spread[init], rel=0.1)
    layers = [
        nn.Linear(21, 40),
        nn.LayerNorm(40),
        module(),
        nn.Linear(40, 30),
        nn.LayerNorm(30),
        module(),
        nn.Linear(30, 4),
    ]
    oracle, weights, observation = nn.Sequential(*layers), torch.randn_like(network.weights), torch.randn(5, 21)
    nn.utils.vector_to_parameters(weights, oracle.parameters())
    torch.testing.assert_close(
        network.forward(weights, {}, observation, False).T, oracle(observation), atol=1e-4, rtol=1e-4
    )


def test_dead_relus_are_counted():
    trainer = trainer_of(tiny({"id": "a2c", "hidden": [10], "lr": 0}))
    trainer.agent.state()["network.0.bias"].copy_(tensor([-99] * 3 + [99] * 7))
    assert train(trainer, 1).metrics["dead_relus"] == pytest.approx(0.3)


def test_replay_stores_a_frame_once_and_rebuilds_stacks_and_returns():
    # One env, whose frames count from 1. The episode is cut after frame 4, so step 5 only resets it.
    stacks = [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [0, 0, 6], [0, 6, 7], [6, 7, 8], [7, 8, 9]]
    observation, flags = tensor(stacks).float().view(9, 1, 3, 1), torch.eye(9)[:, :, None]
    rollout = Rollout(
        observation, flags[0], None, None, column(*range(1, 10)), flags[4] + flags[6], flags[3], 1 - flags[4], None
    )
    memory = ReplayMemory(12, observation[0], n_step=2, stack=3)
    memory.add(rollout)
    assert memory.frames.numel() == 12

    batch = memory.sample(torch.stack([(torch.arange(7) + 0.5) / 7, torch.zeros(7)]), tensor(0.5))
    valid = batch.valid > 0
    assert valid.tolist() == [True] * 4 + [False] + [True] * 2 and batch.observation[..., 0].tolist() == stacks[:7]
    assert batch.reward[valid].tolist() == [1 + 2 / 2, 2 + 3 / 2, 3 + 4 / 2, 4, 6 + 7 / 2, 7]
    assert batch.discount[valid].tolist() == [0.25, 0.25, 0.25, 0.5, 0, 0]
    assert batch.next_observation[:4, :, 0].tolist() == [stacks[2], stacks[3], stacks[4], stacks[4]]


def test_replay_never_joins_steps_across_its_ring_or_a_lost_game():
    memory, ones = ReplayMemory(10, torch.zeros(2, 1), n_step=3, stack=0), torch.ones(4, 2)
    for first in (0, 4, 8, 100):
        if first == 100:
            memory.truncate()
        observation = (first + torch.arange(4.0))[:, None, None].expand(4, 2, 1)
        memory.add(Rollout(observation, ones, None, None, ones, 0 * ones, 0 * ones, ones, None))
    batch = memory.sample(torch.rand(2, 500), tensor(1.0))
    pairs = torch.cat([batch.observation, batch.next_observation], 1)[batch.valid > 0].unique(dim=0).tolist()
    assert pairs == [[6, 9], [7, 10], [8, 11], [9, 11], [10, 11], [100, 103]]
