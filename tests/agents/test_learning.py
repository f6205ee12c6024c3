"""Every learner learns a toy game from its rewards."""

import pytest

from smartpong.config.registry import GAMES
from smartpong.tensors.compiler import Compiler
from smartpong.training.evaluation import evaluate
from tests.helpers import tiny, train, trainer_of
from tests.toys import RecallConfig

DQN = {"id": "dqn", "batch": 128, "updates": 2, "warmup": 0, "target_every": 10, "lr": 0.005}
LEARNERS = [
    {"id": "ppo", "minibatches": 2},
    {"id": "ppo", "minibatches": 2, "keep": 1e-9, "optimizer": "muon"},
    {"id": "a2c"},
    {"id": "a2c", "network": "cnn", "conv": [[8, 3, 1]], "optimizer": "muon"},
    {"id": "a2c", "network": "cnn", "conv": [[8, 3, 1], [8, 2, 2]], "layer_norm": True},
    {"id": "reinforce", "rollout": 8, "lr": 0.01},
    {"id": "reinforce", "rollout": 8, "lr": 0.002, "batch_episodes": 100, "optimizer": "rmsprop", "activation": "tanh"},
    {"id": "td-lambda", "minibatches": 2},
    {"id": "td-lambda", "minibatches": 2, "off_policy": True, "lam": 0, "exploration": "softmax"},
    DQN,
    DQN | {"replay": False, "dueling": True, "double": False, "n_step": 1, "loss": "huber"},
    {"id": "qtable"},
]


def score(agent, monkeypatch):
    monkeypatch.setitem(GAMES, "recall", RecallConfig)
    trainer = trainer_of(tiny(agent, {"id": "recall", "envs": 32, "image": "conv" in agent}, steps=10**6))
    train(trainer, 100)
    config = trainer.config
    result = evaluate(config, trainer.snapshot()[0], config.game.model_copy(update={"envs": 300}), 0, Compiler(False))
    return result.episodes["reward"].mean()


@pytest.mark.parametrize("agent", LEARNERS, ids=lambda agent: agent["id"])
def test_it_learns_to_answer_a_cue_whose_reward_comes_late(agent, monkeypatch):
    assert score(agent, monkeypatch) == 1


def test_the_baseline_stays_random_in_evaluation(monkeypatch):
    assert score({"id": "random"}, monkeypatch) == pytest.approx(1 / 3, abs=0.1)
