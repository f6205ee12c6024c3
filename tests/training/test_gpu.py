"""Training through CUDA graphs gives the bits that eager code gives on the same device."""

import contextlib

import numpy as np
import pytest
import torch

from smartpong.agents.parts.optimizer import orthogonalise, orthogonalise_as_batch
from smartpong.config.timeline import Edit, Timeline
from smartpong.tensors.devices import CPU, Cuda
from smartpong.tensors.graphs import Graph
from smartpong.training.evaluation_plan import make_evaluator
from smartpong.training.trainer import Trainer
from tests.fake_gpu.transfers import Transfers
from tests.helpers import AGENTS, config_of, same_arrays, tiny, train, trainer_of
from tests.training.test_trainer import CNN, FILTERED, PAIRS

pytestmark = pytest.mark.gpu

CARTPOLE = {"id": "CartPole-v1", "envs": 4}
SCREEN = {"id": "ALE/Breakout-v5", "envs": 2, "max_steps": 20}
ON_THE_CPU = [
    *(tiny(agent, CARTPOLE) for agent in AGENTS if agent != "qtable"),
    tiny("qtable", {"id": "FrozenLake-v1", "envs": 4}),
    tiny({"id": "ppo", "minibatches": 2, **CNN}, SCREEN),  # these two overlap playing and learning
    tiny({"id": "dqn", **AGENTS["dqn"], **CNN, "warmup": 0}, SCREEN),
]
COMPILED = tiny(FILTERED | {"rollout": 8, "hidden": [16, 8]}, {"id": "classic", "envs": 40}, compile=True)


def name_of(table):
    return f"{table['agent']['id']}-{table['game']['id']}"


def evaluation_of(trainer, state):
    config = trainer.config.model_copy(update={"eval_episodes": 2})
    with contextlib.closing(make_evaluator(config, trainer.device)) as evaluator:
        return evaluator.at_end(config, state, 0, trainer.compiler, lambda steps: False)


def life_of(table, device, dataset=None):
    """All that a run gives through a live edit, two evaluations and a resume."""
    config = config_of(table)
    edits = [Edit(2 * config.batch, "agent.lr", 0.03)] if config.agent.id != "random" else []
    timeline, results = Timeline(config, edits), []

    def start(step):
        trainer = Trainer(config, device, step, dataset)
        trainer.warm_up()
        return trainer

    def learn(trainer):
        for _ in range(3):
            trainer.iterate(timeline.at(trainer.step))
        report = trainer.report()
        results.extend(
            [report.episodes, report.metrics, *trainer.snapshot(), {"clip": repr(trainer.metrics.recent_frames.clip())}]
        )

    trainer = start(0)
    for _ in range(2):
        learn(trainer)
        evaluation = evaluation_of(trainer, trainer.snapshot()[0])
        results.extend([evaluation.episodes, {"frames": repr(evaluation.frames)}])
    learn(trainer)
    state, buffers = trainer.snapshot()
    trainer.loop.close()
    trainer = start(trainer.step)
    trainer.load(state | buffers)
    learn(trainer)
    trainer.loop.close()
    assert isinstance(trainer.advance if config.on_device else trainer.loop.update, Graph) == device.graphs
    return results


def assert_replay_equals_eager(table, gpu, dataset=None):
    replayed, eager = life_of(table, gpu, dataset), life_of(table, Cuda(graphs=False), dataset)
    assert list(map(same_arrays, replayed, eager)) == [True] * len(eager)


@pytest.mark.parametrize("table", [*PAIRS, *ON_THE_CPU, COMPILED], ids=name_of)
def test_replay_equals_eager(table, gpu, monkeypatch):
    monkeypatch.setattr("smartpong.games.pong.replica.MAX_FRAMES", 400)  # so that evaluations are short
    monkeypatch.setattr("smartpong.games.classic.MAX_STEPS", 100)
    assert_replay_equals_eager(table, gpu)


def test_replay_equals_eager_on_a_dataset(gpu):
    random = np.random.default_rng(0)
    dataset = {"observation": random.random((500, 21), np.float32), "action": random.integers(3, size=500)}
    dataset |= {name: random.random(500) < 0.7 for name in ("reward", "stop", "ended", "valid")}
    assert_replay_equals_eager(tiny("dqn", dataset="play.parquet"), gpu, dataset)


@pytest.mark.parametrize("table", PAIRS, ids=name_of)
def test_a_graph_resumes_exactly_and_its_checkpoint_goes_on_on_a_cpu(table, gpu):
    whole = trainer_of(table, gpu)
    train(whole, 4)
    state, buffers = whole.snapshot()
    resumed, on_cpu = trainer_of(table, gpu, whole.step), trainer_of(table, CPU, whole.step)
    assert resumed.load(state | buffers) == on_cpu.load(state | buffers) == []
    assert train(whole, 4).metrics == train(resumed, 4).metrics and train(on_cpu, 1).metrics
    assert all(map(same_arrays, whole.snapshot(), resumed.snapshot()))


@pytest.mark.parametrize("shapes", [[(128, 16), (128, 128)], [(8, 36), (20, 5), (3, 3)]])
def test_muon_as_one_batch_equals_muon_by_layer(shapes, gpu):
    torch.manual_seed(0)
    matrices = [torch.randn(shape).to(gpu.torch_device) * 10**index for index, shape in enumerate(shapes)]
    for matrix, result in zip(matrices, orthogonalise_as_batch(matrices, torch.float32), strict=True):
        torch.testing.assert_close(result, orthogonalise(matrix, torch.float32), atol=1e-4, rtol=0)


@pytest.mark.parametrize("table", [*PAIRS, *ON_THE_CPU], ids=name_of)
def test_no_operation_mixes_devices_and_a_step_on_the_cpu_waits_once(table, monkeypatch):
    monkeypatch.setattr("smartpong.games.pong.replica.MAX_FRAMES", 40)
    monkeypatch.setattr("smartpong.games.classic.MAX_STEPS", 10)
    with Transfers() as transfers:
        trainer = trainer_of(table | {"precision": "float32"}, transfers.device)
        config = trainer.config
        train(trainer, 2)
        transfers.blocking = 0
        trainer.iterate(Timeline(config).at(0))
        # The action at each step; then the four columns of the rollout, and the views.
        assert transfers.blocking == (0 if config.on_device else config.agent.rollout + 5)
        state, buffers = trainer.snapshot()
        trainer.load(state | buffers)
        assert evaluation_of(trainer, state).frames is not None
        trainer.loop.close()
