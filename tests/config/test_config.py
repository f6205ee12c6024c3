import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smartpong.config import reference, sources
from smartpong.config.run import build
from smartpong.config.schedules import InverseTime, Linear, continued, value_at
from smartpong.config.timeline import Edit, Timeline
from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import parse_count

CLEAN = 'name = "a"\nsteps = 30_000_000\n\n[game]\nid = "pong"\nenvs = 1024\n\n[agent]\nid = "ppo"\ngamma = 0.99\n'


def resolved(source, folder=Path(), has_gpu=False, **overrides):
    return sources.resolve_all(sources.read(source, folder), overrides, folder, has_gpu=has_gpu)


@pytest.mark.parametrize("name", [name for name in sources.presets() if not name.startswith("study-")])
def test_every_preset_is_sound_on_both_devices_and_survives_storage(name):
    for config in resolved(name) + resolved(name, has_gpu=True):
        assert build(json.loads(json.dumps(config.table()))) == config
        assert config.name == name or name.endswith("-all")


def test_pong_all_has_every_learner_and_is_paced_only_on_a_gpu():
    on_cpu, on_gpu = resolved("pong-all"), resolved("pong-all", has_gpu=True)
    assert {config.agent.id for config in on_cpu} == {one.name for one in reference.chapters() if "Agent" in one.title}
    assert not any(config.pace or config.game.stack for config in on_cpu)
    assert all(45 < config.steps / config.pace < 150 for config in on_gpu) and any(
        config.game.stack for config in on_gpu
    )


def test_the_file_comes_first_then_its_cuda_tables_then_the_command_line(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "pong-ppo"\nsteps = 5\nseed = 3\n[cuda]\nseed = 4\ngame.envs = 64\n')
    facts = lambda config: (config.name, config.steps, config.seed, config.game.envs, config.agent.hidden)  # noqa: E731
    assert facts(resolved("mine.toml", tmp_path)[0]) == ("mine", 5, 3, 2048, (64, 64))
    assert facts(resolved("mine.toml", tmp_path, True)[0]) == ("mine", 5, 4, 64, (128, 128))
    assert facts(resolved("mine.toml", tmp_path, True, envs="32", hidden="8,9")[0]) == ("mine", 5, 4, 32, (8, 9))
    assert facts(resolved("mine.toml", tmp_path, True, device="CPU")[0]) == ("mine", 5, 3, 2048, (64, 64))


@pytest.mark.parametrize("has_gpu", [False, True])
def test_another_learner_or_game_keeps_only_the_keys_that_fit_it(has_gpu):
    (config,) = resolved("pong-ppo", has_gpu=has_gpu, agent={"id": "dqn", "gamma": 0.5}, game="ALE/Pong-v5")
    assert (config.agent.id, config.agent.optimizer, config.agent.gamma, config.game.envs) == ("dqn", "muon", 0.5, 32)
    assert resolved("pong-ppo-pixels", game="snake", network="mlp", has_gpu=has_gpu)[0].game.size == 10
    assert [getattr(one.agent, "lr", 0.5) for one in resolved("pong-all", lr=0.5)] == [0.5] * 8


def test_a_file_can_list_runs_and_its_paths_are_relative_to_it(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/map.txt").write_text("C.G")
    (tmp_path / "sub/two.toml").write_text(
        'seed = 7\nruns = ["pong-dqn", {seed = 8, game = {id = "car", map = "map.txt"}}]'
    )
    first, second = resolved("sub/two.toml", tmp_path)
    assert (first.name, first.seed, second.name, second.seed, second.game.drawing) == (
        "pong-dqn",
        7,
        "car-ppo",
        8,
        ("C.G",),
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "  \r\n"),
        CLEAN.replace('"pong"', '"Pong "').replace('"ppo"', '"PPO"'),
        CLEAN.replace("30_000_000", "3e7").replace("1024", '"1024"').replace("0.99", '" 0.99"'),
        CLEAN.replace("30_000_000", '"30M"'),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "clean.toml").write_text(CLEAN)
    (tmp_path / "my café.toml").write_bytes(text.encode())
    assert resolved("my café.toml", tmp_path) == resolved("clean.toml", tmp_path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("steps = 30M", r'line 1.*"30M"'),
        ("[agent]\ngama = 0.9", "Did you mean 'agent.gamma'"),
        ("[agent]\nsteps = 5", "Put steps at the top"),
        ("lr = 0.1", r"Put lr under \[agent\]"),
        ("[agent]\nlr = nan", "agent.lr.*finite"),
        ("[agent]\nlr = true", "agent.lr.*must be a number"),
        ("[agent]\nlr = {start = 2, end = 0}", r"must be in \[0, 1\]"),
        ("[agent]\nlr = {start = 1, stop = 0}", "a schedule is"),
        ("[agent]\ngamma = 1.5", r"must be in \[0, 1\]"),
        ("steps = 1.5", "whole number"),
        ("[cuda.game]\nenv = 5", "Did you mean 'game.envs'"),
        ("[game]\nenvs = 2e6", r"must be in \[1, 1M\]"),
        ("[agent]\nhidden = [16384, 16384]", "limit is 100,000,000"),
        ('[agent]\nnetwork = "cnn"', "needs an image"),
        ('agent = "qtable"\n[game]\nobservation = "pixels"', "Q table needs"),
        ('[agent]\nid = "qtable"\nbins = {ballx = 3}', "Did you mean 'ball_x'"),
        ("[game]\nenvs = 3\n[agent]\nrollout = 3", "Try minibatches=1"),
        ('agent = "ddqn"', "Did you mean 'dqn'"),
        ('extends = "bad.toml"', "extends itself"),
        ('name = "\\u001b[2J"', "printable"),
        ("#" * 1_000_001, "over the limit"),
        ("steps = 5".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_file_is_refused_naming_the_file_and_the_cause(tmp_path, text, reason):
    (tmp_path / "bad.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(SmartPongError, match=f"bad.toml.*{reason}"):
        resolved("bad.toml", tmp_path)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["start", "end", "id", "x"]), inner),
    max_leaves=4,
)
all_keys = sorted({one.key for chapter in reference.chapters() for one in chapter.parameters} | {"game", "agent"})


@given(st.sampled_from(["pong-ppo", "pong-dqn", "pong-qtable", "car-dqn"]), st.sampled_from(all_keys), json_values)
def test_any_override_is_taken_or_refused_with_a_message(preset, key, value):
    try:
        (config,) = resolved(preset, **{key: value})
    except SmartPongError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert build(json.loads(json.dumps(config.table(), allow_nan=False))) == config


def test_counts():
    assert [parse_count(text) for text in ("30M", "1.5k", "1e6", " 2_048 ", 1e3)] == [
        30_000_000,
        1500,
        10**6,
        2048,
        1000,
    ]
    for text in ("1,000", "inf", True, "1e99999"):
        with pytest.raises(ValueError, match="whole number"):
            parse_count(text)


def test_schedules_and_edits():
    agent = {"lr": "0.1..0", "gamma": {"start": 0.1, "end": 0.9, "fraction": 0.5}, "clip": "{start=.2, decrease=.01}"}
    config = build({"steps": 1000, "agent": agent})
    at = lambda step, *edits: [Timeline(config, edits).at(step)[f"agent.{key}"] for key in agent]  # noqa: E731
    assert at(0) == [0.1, 0.1, 0.2] and at(900) == pytest.approx([0.01, 0.9, 0.02])
    assert at(250) == pytest.approx([0.075, 0.5, 0.2 / 3.5])
    edit = Edit(300, "agent.lr", 0.5)
    assert (at(299, edit)[0], at(300, edit)[0], at(999, edit)[0]) == pytest.approx((0.0701, 0.5, 0.5))
    assert at(750, Edit(500, "agent.lr", {"start": 1, "end": 0}))[0] == 0.5
    assert at(1250, Edit(1000, "steps", 1500))[:2] == pytest.approx([0.05, 0.9])


@pytest.mark.parametrize(
    "schedule", [0.3, Linear(start=1, end=0), Linear(start=1, end=0, fraction=0.5), InverseTime(start=1, decrease=0.1)]
)
@pytest.mark.parametrize("elapsed", [0, 30, 70])
def test_a_continued_schedule_gives_the_same_values(schedule, elapsed):
    rest = continued(schedule, elapsed, 100)
    assert value_at(rest, 15, 100 - elapsed) == pytest.approx(value_at(schedule, elapsed + 15, 100))


def test_every_number_has_a_range_and_the_reference_page_is_current():
    for one in (one for chapter in reference.chapters() for one in chapter.parameters):
        assert one.help and (one.range or one.key in ("name", "device", "game.map", "game.options", "dataset"))
    assert Path("docs/parameters.md").read_text() == reference.markdown()
