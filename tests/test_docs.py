"""The docs' configs and Python examples work."""

import re
from pathlib import Path

import pytest

from smartpong.config import sweeps
from smartpong.config.games.car import parse_map
from smartpong.service.placement import Placement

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
    (tmp_path / "lr.toml").write_text(blocks("experiments.md", "toml")[0])
    assert sweeps.read("lr.toml", {}, tmp_path).size == 32
    assert len(parse_map(blocks("games.md", "")[0], "the docs")) == 5


def test_the_python_examples_run(client):
    found = {}
    exec(
        blocks("commands.md", "python")[0].replace('steps="20M"', "steps=7000, envs=8, compile=False, eval_episodes=1"),
        found,
    )
    exec(blocks("data.md", "python")[0], found)
    assert found["observation"].shape == (16,) and len(found["pandas"].read_parquet(found["episodes"])) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
