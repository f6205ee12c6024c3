import shutil
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's folder outside the checkout, with a copy of the examples. The test runs in it."""
    folder = tmp_path / "my idea"
    shutil.copytree(EXAMPLES, folder)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for name in ("my_nets", "my_agent", "my_game", "mine"):
        sys.modules.pop(name, None)
