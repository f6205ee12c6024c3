import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from smartpong.config.params import parameters
from smartpong.config.registry import AGENTS as MODELS
from smartpong.config.run import RunConfig
from smartpong.config.timeline import Timeline
from smartpong.core.errors import SmartPongError
from smartpong.tensors.devices import CPU
from smartpong.training.evaluation import CHUNK, Evaluator
from smartpong.training.external_evaluation import ExternalEvaluator
from tests.helpers import AGENTS, config_of, same_arrays, tiny, train, trainer_of

GAMES = [
    {"id": "pong", "envs": 8},
    {"id": "pong", "envs": 8, "observation": "pixels", "size": 20},
    {"id": "classic", "envs": 8},
    {"id": "snake", "envs": 8, "size": 5, "observation": "grid"},
    {"id": "car", "envs": 8, "maps": 3, "max_steps": 30},
]
CNN = {"network": "cnn", "conv": [[4, 3, 2]], "hidden": [8]}
FILTERED = {"id": "ppo", "minibatches": 2, "epochs": 2, "rollout": 32, "keep": 0.3, "optimizer": "muon"}
PAIRS = [tiny(agent) for agent in (*AGENTS, FILTERED)] + [
    tiny({"id": "dqn", **AGENTS["dqn"], **(CNN if "observation" in game else {})}, game) for game in GAMES
]
every_pair = pytest.mark.parametrize("table", PAIRS, ids=lambda table: f"{table['agent']['id']}-{table['game']['id']}")


def assert_resumes_exactly(table, device):
    whole, first = trainer_of(table, device), trainer_of(table, device)
    train(whole, 6), train(first, 6)
    state, buffers = first.snapshot()
    second = trainer_of(table, device, first.step)
    second.episodes = first.episodes
    assert second.load(state | buffers) == []
    expected, resumed = train(whole, 8), train(second, 8)
    assert same_arrays(expected.episodes, resumed.episodes) and expected.metrics == resumed.metrics
    assert all(map(same_arrays, whole.snapshot(), second.snapshot()))


@every_pair
def test_a_checkpoint_carries_on_exactly(table):
    assert_resumes_exactly(table, CPU)


@every_pair
def test_a_run_that_plays_while_it_learns_carries_on_exactly(table):
    assert_resumes_exactly(table | {"threads": 2}, CPU)


def test_a_checkpoint_without_its_last_rollout_says_so_and_goes_on():
    first = trainer_of(tiny("dqn", threads=2))
    train(first, 3)
    state, buffers = first.snapshot()
    second = trainer_of(tiny("dqn", threads=2), step=first.step)
    memory = {name: array for name, array in buffers.items() if not name.startswith("pending.")}
    assert second.load(state | memory) == ["recent experience"] and "value_loss" in train(second, 2).metrics
    assert trainer_of(tiny("dqn"), step=first.step).load(state | buffers) == ["recent experience"]


class NoHostData(TorchDispatchMode):
    """A tensor made from Python's numbers would be a copy from the host, which a CUDA graph cannot record."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert function is not torch.ops.aten.lift_fresh.default or not arguments[0].dim()
        return function(*arguments, **keywords or {})


@every_pair
def test_an_iteration_never_waits_for_the_device(table):
    """Fake tensors have no values, so reading one, or a shape that depends on one, raises."""
    trainer = trainer_of(table)
    with FakeTensorMode(allow_non_fake_inputs=True), NoHostData():
        iteration = trainer.loop.iterate()
        with pytest.raises(RuntimeError):
            iteration.rollout.reward.sum().item()
    assert iteration.rollout.reward.shape == (trainer.config.agent.rollout, trainer.config.game.envs)


@every_pair
def test_a_chunk_of_an_evaluation_never_waits_for_the_device(table):
    trainer = trainer_of(table)
    evaluator = Evaluator(trainer.game, trainer.agent.act_greedy, trainer.noise, CPU.torch_device)
    with FakeTensorMode(allow_non_fake_inputs=True), NoHostData():
        assert len(evaluator.play()) == CHUNK


def test_an_evaluation_ends_every_episode_that_it_starts_on_no_more_copies_than_training_has():
    config = config_of(tiny("random", {"id": "tests.toys:Counter-v0", "envs": 3}))
    evaluator = ExternalEvaluator(config, config.game)
    for _ in range(2):
        result = evaluator.play({}, 8, 0, with_frames=False)
        assert result.episodes["reward"].tolist() == result.episodes["length"].tolist() == [3, 3, 3, 5, 5, 5, 3, 3]
    assert evaluator.game.envs == 3


@every_pair
def test_every_step_traces_as_one_graph_and_edits_do_not_trace_again(table, monkeypatch):
    """As beside a user's code, with a backend that only counts, since inductor takes tens of seconds for each."""
    graphs, real = [], torch.compile

    def counting(function, **options):
        return real(function, **options | {"options": None}, backend=lambda graph, _: graphs.append(graph) or graph)

    monkeypatch.setattr(torch, "compile", counting)
    monkeypatch.setattr(RunConfig, "has_own_tensor_code", True)
    torch._dynamo.reset()
    trainer = trainer_of(table | {"compile": True})
    traced = len(graphs)
    for factor in (1, 0.5, 0):
        trainer.iterate({key: factor * value + 0.01 for key, value in Timeline(trainer.config).at(0).items()})
    assert 0 < traced == len(graphs) <= 3


def test_with_no_compiler_it_goes_on_uncompiled(monkeypatch):
    monkeypatch.setenv("CXX", "/nowhere/g++")
    trainer = trainer_of(tiny(compile=True))
    assert not trainer.runtime_info["compiled"] and len(train(trainer, 2).episodes["reward"])


def test_every_finished_episode_is_reported_once_and_in_order():
    trainer = trainer_of(tiny("random"))
    ended = 0
    for _ in range(5):
        trainer.iterate({})
        ended += int(trainer.latest.rollout.done.sum())
    episodes = trainer.report().episodes
    assert episodes["episode"].tolist() == list(range(ended)) and ended > 50
    assert (np.diff(episodes["step"]) >= 0).all() and episodes["step"][-1] <= trainer.step
    assert set(episodes["reward"] - 10 * episodes["score"]) <= {0, -10}


def test_the_cars_estimate_waits_for_the_drives_that_fail():
    trainer = trainer_of(tiny("random", {"id": "car", "envs": 512, "maps": 8}))
    estimates = [train(trainer, 1).metrics.get("estimate") for _ in range(55)]
    assert estimates[-1] and max(filter(None, estimates)) < 0.5


def test_an_overlapped_loop_learns_one_rollout_behind_and_repeats():
    game = {"id": "ALE/Pong-v5", "observation": "pixels", "size": 20, "envs": 2}
    first, second = (trainer_of(tiny({"id": "ppo", "minibatches": 2, **CNN}, game)) for _ in range(2))
    initial = first.snapshot()[0]
    assert "entropy" not in train(first, 1).metrics and same_arrays(initial, first.snapshot()[0])
    assert train(first, 3).metrics["entropy"] == train(second, 4).metrics["entropy"]
    assert same_arrays(first.snapshot()[0], second.snapshot()[0]) and not same_arrays(initial, first.snapshot()[0])


@st.composite
def edge_settings(draw):
    agent = draw(st.sampled_from(sorted(set(AGENTS) - {"random"})))
    values = {"id": agent, **AGENTS[agent]}
    for one in parameters(MODELS[agent]):
        if one.live:
            low, high = one.limits
            values[one.key] = draw(
                st.sampled_from([low + 1e-30 * one.range.startswith("("), high - 1e-9 * one.range.endswith(")")])
            )
        elif one.key in ("exploration", "optimizer", "activation", "init", "loss", "layer_norm", "replay", "dueling"):
            values[one.key] = draw(st.sampled_from(one.range.split(", ")))
    small = {
        "rollout": draw(st.sampled_from([1, 2])),
        "minibatches": 1,
        "batch": 1,
        "memory": 1,
        "warmup": 0,
        "n_step": 1,
    }
    return values | {key: value for key, value in small.items() if key in MODELS[agent].model_fields}


@settings(max_examples=60)
@given(edge_settings(), st.sampled_from([1, 3]))
def test_settings_at_the_edges_of_their_ranges_give_finite_losses(agent, envs):
    metrics = train(trainer_of(tiny(agent, {"id": "classic", "envs": envs})), 4).metrics
    assert all(map(math.isfinite, metrics.values()))


def test_a_checkpoint_of_another_network_is_refused():
    with pytest.raises(SmartPongError, match="another network"):
        trainer_of(tiny({"id": "ppo", "hidden": [8]})).load(trainer_of(tiny()).snapshot()[0])
