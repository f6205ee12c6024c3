"""What a user's classes may be, and what is said of those that are faulty."""

import sys
from pathlib import Path

import pytest
import torch

from smartpong.config import sources
from smartpong.config.edits import Folders, changed
from smartpong.config.run import build
from smartpong.config.sweeps import Sweep
from smartpong.core import trust
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import look_in
from smartpong.service.registry import new_run
from smartpong.store import run_code
from smartpong.tensors.devices import CPU
from smartpong.training.user_checks import check_user_code
from tests.helpers import AGENTS, config_of, tiny, train, trainer_of
from tests.training.test_gpu import assert_replay_equals_eager
from tests.training.test_trainer import assert_resumes_exactly

HEAD = """
from __future__ import annotations
from typing import Literal
import torch
from torch import nn
from smartpong import extend as sp
"""
EVERYTHING = """
class Net(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.frozen = nn.Conv2d(shape[0], 4, 3).requires_grad_(False)
        self.layers = nn.Sequential(nn.BatchNorm2d(4), nn.Flatten(), nn.LazyLinear(8), nn.Dropout(0.2), nn.Tanh())
        self.head = nn.Linear(8, outputs)

    def forward(self, observation):
        return self.head(self.layers(self.frozen(observation)))
"""
DECLARING = "from pydantic import Field\nclass C(sp.PPOConfig):\n    {}\nclass Learner(sp.PPO):\n    config: C"
GRID = {"id": "snake", "size": 5, "envs": 8, "observation": "grid"}
LEARNER = """
class Learner(sp.A2C):
    def __init__(self, config, setup):
        super().__init__(config, setup)
        {made}

    def update(self, rollout):
        {change}
        return super().update(rollout)
"""


def write(text):
    Path("mine.py").write_text(HEAD + text)
    look_in(Path.cwd())


def resolved(**overrides):
    return sources.resolve_all(sources.read("pong-ppo", Path.cwd()), overrides, Path.cwd(), has_gpu=False)[0]


def test_every_neural_learner_takes_a_module_with_batch_norm_dropout_and_frozen_layers(folder):
    write(EVERYTHING)
    for agent in ("ppo", "a2c", "reinforce", "dqn", "td-lambda"):
        settings = {"id": agent, **AGENTS[agent], "network": "mine:Net", "optimizer": "muon"}
        config = config_of(tiny(settings, GRID))
        assert_resumes_exactly(config, CPU)
        trainer = trainer_of(config)
        before = trainer.snapshot().state
        train(trainer, 12)
        moved = {name for name, array in trainer.snapshot().state.items() if (array != before[name]).any()}
        assert {"agent.network.layers.0.running_mean", "agent.network.head.weight"} <= moved
        assert "agent.network.frozen.weight" not in moved
    assert config.agent.network_facts.multiply_adds == 4 * 4 * 9 * 25 + 100 * 8 + 8 * 3


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from Python 3.14")
def test_only_the_annotations_of_a_config_need_to_be_defined(folder):
    head = HEAD.replace("from __future__ import annotations", "")
    Path("mine.py").write_text(head + DECLARING.format("k: Later = 2") + "\n    scale: Unknown\nLater = int")
    Path("other.py").write_text(head + DECLARING.format("k: Scheduled = 1.0"))
    look_in(Path.cwd())
    assert resolved(agent="mine:Learner").agent.k == 2
    with pytest.raises(SmartPongError, match="Scheduled, which is not defined"):
        resolved(agent="other:Learner")


def test_a_modules_gradient_step_is_the_one_that_torch_takes(folder):
    write(EVERYTHING.replace("0.2", "0"))
    network = trainer_of(tiny({"id": "a2c", "network": "mine:Net"}, GRID)).agent.network
    module, observation = network.in_train_mode, torch.rand(6, 4, 7, 7)
    network.features = lambda observation: observation
    gradient, _ = network.gradient(lambda forward: (forward(observation).square().sum(), {}))
    module(observation).square().sum().backward()
    expected = torch.cat([weight.grad.flatten() for weight in module.parameters() if weight.requires_grad])
    torch.testing.assert_close(gradient, expected)
    torch.testing.assert_close(network(observation).T, module.eval()(observation))


@pytest.mark.gpu
def test_a_users_code_replays_as_a_cuda_graph(folder, gpu):
    write(EVERYTHING)
    assert_replay_equals_eager(tiny({"id": "dqn", **AGENTS["dqn"], "network": "mine:Net"}, GRID), gpu)
    agent = {"id": "my_agent:ExpectedSarsa", "network": "my_nets:Net", "minibatches": 2}
    assert_replay_equals_eager(tiny(agent, {"id": "my_game:Catch", "envs": 40, "wind": "0..1"}, compile=True), gpu)


def test_plain_annotations_declare_parameters_and_a_new_default_keeps_what_it_inherits(folder):
    write(
        "class Config(sp.PPOConfig):\n"
        "    lr: float = 0.5\n    bonus: float = 1e-3\n    heads: int = 2\n    sizes: tuple[int, ...] = (4,)\n"
        "    kind: Literal['a', 'b'] = 'a'\n    shared: bool = False\n"
        "class Learner(sp.PPO):\n    config: Config\n"
    )
    config = resolved(agent="mine:Learner", heads="2k", sizes="8,9", kind="B", shared="true")
    agent = build(config.table()).agent
    assert (agent.heads, agent.sizes, agent.kind, agent.shared, agent.bonus) == (2000, (8, 9), "b", True, 1e-3)
    assert (agent.keep, agent.lr.start) == (0.25, 8e-3)  # the preset's, since they mean the same
    assert trainer_of(tiny({"id": "mine:Learner"})).live["agent.lr"] == 0.5
    with pytest.raises(SmartPongError, match="Did you mean 'bonus'"):
        resolved(agent="mine:Learner", bonsu=1)


def test_a_new_value_learner_is_on_policy_until_it_says_otherwise(folder):
    with pytest.raises(SmartPongError, match="learns only from its own play"):
        resolved(agent="my_agent:ExpectedSarsa", dataset="play.parquet")
    text = Path("my_agent.py").read_text()
    Path("my_agent.py").write_text(text.replace("    layer_norm", "    learns_off_policy = True\n    layer_norm"))
    assert resolved(agent="my_agent:ExpectedSarsa", dataset="play.parquet").dataset


@pytest.mark.parametrize(
    ("made", "change", "said"),
    [
        ("self.count = 0", "self.count += 1", "Learner.count is a Python number"),
        ("self.mean = torch.zeros(())", "self.mean = self.mean + 1", "Learner.mean is assigned anew"),
        ("self.layer = nn.ReLU()", "self.layer.hidden = rollout.value", "Learner.layer.hidden is assigned anew"),
        ("self.other = self.network.clone()", "self.other.weights.add_(1)", "Learner.other.weights changes in"),
    ],
)
def test_state_that_a_checkpoint_would_lose_is_refused(folder, made, change, said):
    write(LEARNER.format(made=made, change=change))
    with pytest.raises(SmartPongError, match=said):
        check_user_code(config_of(tiny({"id": "mine:Learner"})), CPU, None)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_built_in_learners_keep_all_their_state(agent):
    assert check_user_code(config_of(tiny(agent)), CPU, None) is None


@pytest.mark.parametrize(
    ("text", "overrides", "said"),
    [
        ("", {"network": "my_nets.py:Net"}, "is not module:Class"),
        ("", {"agent": "__main__:Learner"}, "notebook cell"),
        ("", {"network": "nowhere:Net"}, "There is no nowhere.py in"),
        ("", {"game": "my_game:Cath"}, "Did you mean 'Catch'"),
        ("", {"agent": "my_game:Catch"}, "Name it as game=my_game:Catch"),
        ("def f(:", {"agent": "mine:Learner"}, r"mine.py, line 7: SyntaxError"),
        ("x = 1 / 0", {"game": "mine:Game"}, r"mine.py, line 7: `x = 1 / 0` raised ZeroDivisionError"),
        (DECLARING.format("layout: int = 2"), {"agent": "mine:Learner"}, "cannot have a parameter called layout"),
        (DECLARING.format("tau: float = Field(0.5, gt=0)"), {"agent": "mine:Learner", "tau": 0}, r"in \(0, inf\)"),
        ("class Net(nn.Identity): pass", {"network": "mine:Net"}, "has no parameters to train"),
    ],
)
def test_a_faulty_class_is_refused_with_the_cause(folder, text, overrides, said):
    write(text)
    with pytest.raises(SmartPongError, match=said):
        resolved(**overrides)


def test_no_stored_config_or_sweep_hides_a_module_from_the_check_of_trust(folder):
    table = resolved(agent="my_agent:ExpectedSarsa").table()
    with pytest.raises(SmartPongError, match="declaration that is not of ppo"):
        build(table | {"agent": {"id": "ppo", "declaration": table["agent"]["declaration"]}})
    for key, modules in (("device", []), ("game.id", ["cuda"])):
        assert Sweep(name="", plans=[], overrides={key: "cuda:0"}, space={}).user_modules == modules


def test_trusting_a_run_changes_nothing_for_other_runs_from_a_folder_of_the_same_name(folder):
    config = resolved(network="my_nets:Net")
    mine = new_run(config, {"folder": str(folder)}, on_gpu=False)
    theirs = config.model_copy(update={"code": {"my_nets.py": "import helper", "helper.py": ""}})
    theirs = new_run(theirs, {"folder": str(folder)}, on_gpu=False)
    trust.remember(["my_nets"], folder)
    run_code.grant_trust(theirs, [], folder)
    assert (run_code.code_folder(theirs) / "helper.py").exists() and run_code.code_folder(mine) == folder


def test_a_live_parameter_follows_edits_in_the_config_too_and_a_file_can_gain_one(folder):
    text = "class Config(sp.A2CConfig):\n    bonus: sp.Scheduled = 0.5\nclass Learner(sp.A2C):\n    config: Config\n"
    write(text)
    config = config_of(tiny({"id": "mine:Learner"}))
    write(text.replace("0.5\n", "0.5\n    later: sp.Scheduled = 3\n"))
    trainer = trainer_of(config)
    trainer.iterate({"agent.bonus": 0.25})
    assert (trainer.agent.config.bonus, trainer.agent.live["later"]) == (0.25, 3)
    assert changed(config, {"later": 2}, Folders(folder, folder))[1] == {"agent.later": 2}
