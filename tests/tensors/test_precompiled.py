"""Code that is compiled ahead of time. Builds take seconds each, so these tests share those of one config."""

import os
import subprocess
import sys
from concurrent.futures import Future

import pytest
import torch
from torch.utils._pytree import tree_leaves

from smartpong.tensors.devices import CPU
from smartpong.tensors.precompiled import builds, cache, tracing
from smartpong.tensors.precompiled.builds import BuildError
from smartpong.training.evaluation_plan import make_evaluator, request_evaluation_code
from smartpong.training.trainer import Trainer
from tests.helpers import config_of, same_arrays, tiny, train, trainer_of
from tests.training.test_trainer import PAIRS, assert_resumes_exactly

AGENT = {"id": "ppo", "minibatches": 2, "lr": 0.001}


def pong(envs=40, agent=AGENT, **top):
    return tiny(agent, {"id": "pong", "envs": envs, "reward": "dense"}, compile=True, precision="float32", **top)


def compiled_trainer(table):
    trainer = trainer_of(table)
    trainer.compiler.wait()
    return trainer


def requests_of(table, monkeypatch):
    """What a first iteration would ask to have built, with nothing in the cache."""
    requests = []
    with monkeypatch.context() as patch:
        patch.setattr(cache, "read_entry", lambda path: None)
        patch.setattr(builds, "request", lambda request: requests.append(request) or Future())
        trainer = Trainer(config_of(table | {"compile": True}), CPU)
        trainer.compiler.rehearsing = True
        trainer.advance()
    return requests


@pytest.mark.parametrize("envs", [40, 4100])
def test_pong_has_the_same_bits_compiled_or_not(envs):
    compiled_trainer(pong())
    compiled, plain = compiled_trainer(pong(envs, "random")), trainer_of(pong(envs, "random") | {"compile": False})
    assert all(program.library for program in compiled.game._step.programs.values())
    random = torch.Generator().manual_seed(0)
    for _ in range(900):  # long enough for games to end
        action, noise = torch.randint(6, (envs,), generator=random), torch.rand(1, envs, generator=random)
        steps = compiled.game.step(action, noise), plain.game.step(action, noise)
        assert all(map(torch.equal, *map(tree_leaves, steps)))
    assert all(map(torch.equal, compiled.game.state().values(), plain.game.state().values()))


@pytest.mark.parametrize("envs", [40, 7])
def test_compiled_training_follows_uncompiled_and_resumes_exactly(envs):
    compiled, plain = compiled_trainer(pong(envs)), trainer_of(pong(envs) | {"compile": False})
    assert train(compiled, 4).metrics == pytest.approx(train(plain, 4).metrics, rel=1e-3, abs=1e-5)
    torch.testing.assert_close(compiled.agent.network.weights, plain.agent.network.weights, rtol=0, atol=2e-4)
    assert_resumes_exactly(pong(envs), CPU)


def test_a_run_is_the_same_whenever_its_games_code_is_ready():
    early, late = compiled_trainer(pong()), compiled_trainer(pong())
    compiled_step, late.game._step = late.game._step, late.game._step.function
    train(late, 3)
    late.game._step = compiled_step
    train(late, 3), train(early, 6)
    assert same_arrays(early.snapshot().state, late.snapshot().state)


def test_the_cache_is_not_in_the_temp_folder_for_a_users_code_either(tmp_path):
    script = "import os, tests.helpers as h; h.trainer_of(h.tiny()); print(os.environ['TORCHINDUCTOR_CACHE_DIR'])"
    environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(tmp_path)}
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment).stdout
    assert said == f"{tmp_path}/smartpong/inductor\n"


def test_code_on_disk_needs_no_compiler_loaded():
    compiled_trainer(pong())
    script = f"import sys, tests.helpers as h; h.train(h.trainer_of({pong(24)}), 2); print('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize("agent", ["ppo", "a2c", "reinforce", "dqn", "td-lambda"])
def test_other_envs_steps_seeds_and_schedules_need_no_other_code(agent, monkeypatch):
    def entries(envs, live, **top):
        table = tiny(agent, {"id": "car", "envs": envs, "maps": 3}, **top)
        table["agent"] |= live
        return [request.entry for request in requests_of(table, monkeypatch)]

    assert entries(24, {}) == entries(48, {"lr": "0.1..0", "gamma": 0.5}, seed=7, steps=99_000)
    assert len(set(entries(24, {}))) == 3


@pytest.mark.parametrize("change", [{"activation": "tanh"}, {"hidden": [64, 32]}, {"input_scale": 2}])
def test_another_network_gets_other_code_and_shares_the_games(change, monkeypatch):
    first, second = (requests_of(pong(agent=agent), monkeypatch) for agent in (AGENT, AGENT | change))
    assert [one.entry == other.entry for one, other in zip(first, second, strict=True)] == [False, True, False]


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_evaluations_need_no_code_that_the_start_has_not_asked_for(agent, monkeypatch):
    config, asked = config_of(pong(agent=agent, eval_episodes=5)), []
    monkeypatch.setattr("smartpong.games.pong.replica.MAX_FRAMES", 40)
    monkeypatch.setattr(cache, "read_entry", lambda path: None)
    monkeypatch.setattr(builds, "request", lambda request: asked.append(request.entry) or Future())
    trainer = Trainer(config, CPU)
    with trainer.compiler.requesting():
        trainer.advance()
        request_evaluation_code(trainer)
        at_the_start = set(asked)
        asked.clear()
        make_evaluator(config, CPU).at_end(config, trainer.snapshot().state, 0, trainer.compiler, lambda steps: False)
    assert len(asked) == 2 and set(asked) <= at_the_start


def test_the_cache_follows_the_source(monkeypatch):
    before = requests_of(pong(), monkeypatch)[0].entry
    monkeypatch.setattr(cache, "SOURCE_DIGEST", "edited")
    assert requests_of(pong(), monkeypatch)[0].entry != before


@pytest.mark.parametrize("table", PAIRS, ids=lambda table: f"{table['agent']['id']}-{table['game']['id']}")
def test_every_learner_and_game_traces_for_any_number_of_envs(table, monkeypatch):
    for request in requests_of(table | {"game": table["game"] | {"envs": 24}}, monkeypatch):
        assert all(low <= 2 and high >= 4096 for low, high in tracing.trace(request.description).ranges())


def test_code_of_other_source_is_not_filed_under_this_one(monkeypatch):
    monkeypatch.setattr(cache, "SOURCE_DIGEST", "what this process imported")
    with pytest.raises(BuildError, match="have changed"):
        trainer_of(pong())


def test_pong_goes_on_uncompiled_if_its_build_fails(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "file"))
    trainer = compiled_trainer(pong(agent="random"))
    assert train(trainer, 2).metrics == train(trainer_of(pong(agent="random") | {"compile": False}), 2).metrics


def test_damaged_files_count_as_missing_and_the_oldest_are_pruned(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    cache.folder().mkdir()
    old, new, entry = (cache.folder() / name for name in ("old.so", "new.so", "one.entry"))
    for library in (old, new):
        cache.write_library(library, b"code" * 1000, [(2, 9)])
    os.utime(old, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 6000)
    cache.prune()
    assert cache.library_info(old) is None and cache.library_info(new).ranges == [(2, 9)]
    new.write_bytes(b"code")
    entry.touch()
    assert cache.library_info(new) is None and cache.read_entry(entry) is None
