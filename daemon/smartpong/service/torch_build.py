"""Whether the installed torch can compute on a GPU, found without loading torch. docs/install.md has the same table."""

import functools
import runpy
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from smartpong.service.gpus import Gpu

MAXWELL, TURING, BLACKWELL = (5, 0), (7, 5), (10, 0)  # compute capabilities
FIRST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
WHERE = "pytorch.org/get-started/previous-versions"


class Build(NamedTuple):
    version: str  # torch's own builds end in their CUDA version, as in 2.16.0+cu132
    cuda: tuple[int, int] | None


@functools.cache
def installed() -> Build:
    spec = find_spec("torch")
    assert spec and spec.origin
    facts = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if not facts["cuda"]:
        return Build(facts["__version__"], None)
    major, minor = facts["cuda"].split(".")[:2]
    return Build(facts["__version__"], (int(major), int(minor)))


def _cause(build: Build, gpu: Gpu) -> str:
    if build.cuda is None:
        return "it is built without CUDA"
    if build.cuda[0] > gpu.driver_cuda:
        return f"it is built for CUDA {build.cuda[0]}, and the driver stops at CUDA {gpu.driver_cuda}"
    # CUDA 13 has dropped what came before Turing, and torch's own builds did so from CUDA 12.8.
    needs_turing = build.cuda >= (13, 0) or (build.cuda >= (12, 8) and "+cu" in build.version)
    too_old = gpu.capability < (TURING if needs_turing else MAXWELL)
    too_new = gpu.capability >= BLACKWELL and build.cuda < (12, 8)
    if too_old or too_new:
        return f"it has no kernels for compute capability {gpu.capability[0]}.{gpu.capability[1]}"
    return ""


def _advice(gpu: Gpu) -> str:
    if gpu.capability < MAXWELL:
        return "No torch that SmartPong supports can."
    if gpu.capability >= BLACKWELL or (gpu.capability >= TURING and gpu.driver_cuda >= 13):
        cuda, build = 13, "2.16.0+cu132, which is PyPI's"
    else:
        cuda, build = 12, f"2.14.0+cu126 (see {WHERE})"
    if gpu.driver_cuda < cuda:
        return f"Update the driver to {FIRST_DRIVER[cuda]} or later, install torch {build}, and restart the daemon."
    return f"Install torch {build}, and restart the daemon."


def problem(gpu: Gpu) -> str:
    """Why the installed torch cannot use this GPU, and which build can. Empty if it can."""
    build = installed()
    if cause := _cause(build, gpu):
        return f"torch {build.version} cannot use the {gpu.name}: {cause}. {_advice(gpu)}"
    return ""
