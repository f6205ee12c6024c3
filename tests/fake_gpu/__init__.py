"""A GPU for machines that have none: the product's own CUDA code runs, on tensors that lie on the CPU."""

import json
import os
from pathlib import Path

VARIABLE = "FAKE_GPU"
HERE = Path(__file__).parent


def environment(**settings):
    """Variables under which every Python process has the fake GPU. See site/sitecustomize.py for the settings."""
    paths = [str(HERE / "site"), str(HERE.parents[1]), os.environ.get("PYTHONPATH")]
    return {VARIABLE: json.dumps(settings), "PYTHONPATH": os.pathsep.join(filter(None, paths))}
