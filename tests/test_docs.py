"""The docs' configs and Python examples work."""

import importlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from smartpong.cli import daemon, main
from smartpong.config import sweeps
from smartpong.config.games.car import parse_map
from smartpong.service.placement import Placement
from tests.helpers import BIN, command, listed, until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    return [text for named, text in fenced if named == language]


def test_the_example_configs_and_map_are_sound(tmp_path):
    names = []
    for text in blocks("configs.md", "toml"):
        (tmp_path / "mine.toml").write_text(text)
        names += [config.name for config in Placement().prepare(["mine.toml"], {}, str(tmp_path), "")]
    assert names == ["slow-and-steady", "pong-dqn", "short-sighted"]
    (tmp_path / "mine.toml").write_text(blocks("gymnasium.md", "toml")[0])
    assert Placement().prepare(["mine.toml"], {}, str(tmp_path), "")[0].game.shape == (16,)
    (tmp_path / "lr.toml").write_text(blocks("experiments.md", "toml")[0])
    assert sweeps.read("lr.toml", {}, tmp_path).size == 32
    assert len(parse_map(blocks("games.md", "")[0], "the docs")) == 5


def test_the_python_examples_run(client):
    found = {}
    exec(
        blocks("commands.md", "python")[0].replace(
            'steps="20M"', "steps=12_000, envs=8, compile=False, eval_episodes=1"
        ),
        found,
    )
    exec(blocks("data.md", "python")[0], found)
    exec(blocks("data.md", "python")[1], found)
    assert list(found["means"].columns) == ["pong-ppo"]
    assert found["observation"].shape == (16,) and len(found["pandas"].read_parquet(found["episodes"])) > 0


def test_the_extending_page_shows_the_examples_as_they_are():
    shown = blocks("extending.md", "python")
    assert all(path.read_text() in shown for path in ROOT.glob("examples/*.py"))


def test_the_slurm_script_checkpoints_at_its_signal_and_goes_on_when_it_is_submitted_again(tmp_path, monkeypatch):
    (tmp_path / "slow.toml").write_text('extends = "snake-dqn"\ncompile = false\nsteps = 99_000\npace = 1000')
    script = blocks("install.md", "bash")[0].replace("pong-ppo pong-dqn", "slow.toml")
    job = {"cwd": tmp_path, "env": os.environ | {"SLURM_SUBMIT_DIR": str(tmp_path), "PATH": f"{BIN}:/usr/bin:/bin"}}
    monkeypatch.setenv("SMARTPONG_HOME", str(tmp_path / "runs"))
    with subprocess.Popen(["bash", "-c", script], **job) as first:
        until(lambda: any(run["step"] for run in listed()))
        first.send_signal(signal.SIGTERM)
    (run,) = listed()
    assert first.returncode == 0 and run["status"] == "interrupted" and run["step"]
    command("smartpong", "set", run["run_id"], "pace=0")
    subprocess.run(["bash", "-c", script], check=True, **job)
    assert [run["status"] for run in listed()] == ["finished"]


def test_every_command_and_option_in_the_docs_exists():
    groups = {"smartpong": get_command(main.app), "smartpong-daemon": get_command(daemon.app)}
    text, seen = "\n".join(page.read_text() for page in PAGES), 0
    for program, name, rest in re.findall(r"(?:^|[`(]|exec |/)(smartpong(?:-daemon)?) ([a-z]+)([^`#\n]*)", text, re.M):
        options = {option for parameter in groups[program].commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options
        seen += 1
    assert seen > 50


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()


@pytest.mark.parametrize("name", sorted(set(re.findall(r"-m (benchmarks\.\w+)", "".join(map(Path.read_text, PAGES))))))
def test_the_benchmarks_that_the_docs_name_load(name):
    if name == "benchmarks.launches":
        pytest.importorskip("triton")
    assert importlib.import_module(name).__doc__
