"""The command that checks the machine."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import Literal

import typer

from smartpong.access.launch import connect
from smartpong.cli.common import new_app, print_table
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.core.text import first_line

LOW_DISK = 2e9
Finding = tuple[Literal["ok", "note", "FAULT"], str, str]

app = new_app()


def _gpu() -> Iterator[Finding]:
    from smartpong.service import gpus, torch_build

    if not (installed := gpus.visible(None)):
        yield "note", "driver", "No NVIDIA driver answers. If there is a GPU, install its driver and try nvidia-smi."
        yield "note", "gpu", "None. Runs train on the CPU."
        return
    yield "ok", "driver", f"It sees {', '.join(gpu.name for gpu in installed)}."
    if not (visible := gpus.visible(os.environ.get("CUDA_VISIBLE_DEVICES"))):
        yield "note", "gpu", "CUDA_VISIBLE_DEVICES hides every GPU. Unset it to use one."
        return
    usable = [gpu for gpu in visible if not torch_build.problem(gpu)]
    for problem in dict.fromkeys(torch_build.problem(gpu) for gpu in visible if gpu not in usable):
        yield "note" if usable else "FAULT", "gpu", problem
    if usable:
        os.environ["CUDA_VISIBLE_DEVICES"] = usable[0].uuid  # as in a worker. Nothing has started CUDA yet
        yield from _try_gpu(usable[0].name)


def _try_gpu(name: str) -> Iterator[Finding]:
    """What a run does there, in small: eager code, a compiled function, and that function as a CUDA graph."""
    import torch

    from smartpong.tensors.compiler import Compiler, triton_failure
    from smartpong.tensors.devices import Cuda

    def layer(matrix: torch.Tensor) -> torch.Tensor:
        return (matrix @ matrix).relu() + 1

    device = Cuda()
    try:
        matrix = torch.eye(8, device=device.torch_device)
        layer(matrix).sum().item()
    except RuntimeError as error:
        yield (
            "FAULT",
            "gpu",
            f"torch fails on the {name} with {first_line(error)}. Check nvidia-smi, or use device=cpu.",
        )
        return
    yield "ok", "gpu", f"torch {torch.__version__} computes on the {name}."

    compiler = Compiler(True, device)
    function = compiler(layer)
    try:
        function(matrix).sum().item()
        if compiler.enabled:  # if not, the compiler's own finding says why
            yield "ok", "triton", "It compiles kernels for this GPU."
    except Exception as error:
        function = layer
        cause = triton_failure(error) or first_line(error)
        yield "note", "triton", f"Runs are uncompiled and slower, since Triton fails with {cause}."

    try:
        device.graph(function)(matrix)
        yield "ok", "graphs", "A CUDA graph replays what eager code computes."
    except Exception as error:
        yield "note", "graphs", f"Runs have no CUDA graph and are slower, since {error}."


def _compiler() -> Iterator[Finding]:
    from smartpong.tensors.compiler import missing_tool
    from smartpong.tensors.precompiled.cache import inductor_folder

    if missing := missing_tool():
        yield "note", "compiler", f"Runs are uncompiled and several times slower. {missing}"
    else:
        yield "ok", "compiler", f"Compiled code is kept in {inductor_folder()}."


def _disk(home: Home) -> Iterator[Finding]:
    nearest = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        yield (
            "FAULT",
            "disk",
            f"{home.path} cannot be written ({error.strerror}). Set SMARTPONG_HOME to another folder.",
        )
        return
    free = shutil.disk_usage(nearest).free
    advice = " Make room with `smartpong rm`, or set SMARTPONG_HOME." if free < LOW_DISK else ""
    yield "note" if advice else "ok", "disk", f"{free / 1e9:.1f} GB are free for {home.path}.{advice}"


def _socket(home: Home) -> Iterator[Finding]:
    from smartpong.service import logout

    try:
        client = connect(home)
    except SmartPongError as error:
        yield "FAULT", "socket", str(error)
        return
    if client:
        yield "ok", "socket", f"The daemon answers: pid {client.greeting['pid']}, version {client.greeting['version']}."
    elif hosts := home.other_hosts():
        yield "note", "socket", f"This home's daemon was last started on {hosts[0]}. Try `smartpong --host {hosts[0]}`."
    else:
        yield "note", "socket", "No daemon is running. `smartpong-daemon start` starts one."
    if warning := logout.warning():
        yield "note", "logout", warning


def _terminal() -> Iterator[Finding]:
    (columns, rows), name = shutil.get_terminal_size(), os.environ.get("TERM", "")
    faults = {
        "This is not a terminal; over ssh, add -t.": not sys.stdout.isatty(),
        f"It is {columns} x {rows}; enlarge it to 80 x 24.": columns < 80 or rows < 24,
        "It is not UTF-8, so charts are ASCII; set LANG=C.UTF-8.": not sys.stdout.encoding.lower().startswith("utf"),
        "It has few colours; set TERM=xterm-256color.": "256" not in name and not os.environ.get("COLORTERM"),
    }
    found = " ".join(text for text, applies in faults.items() if applies)
    yield "note" if found else "ok", "terminal", found or f"{name}, {columns} x {rows}."


@app.command()
def doctor() -> None:
    """Check the GPU, driver, Triton, CUDA graphs, compiler, disk, socket and terminal, and say how to fix each."""
    findings = [*_gpu(), *_compiler(), *_disk(Home()), *_socket(Home()), *_terminal()]
    print_table((), findings)
    raise typer.Exit(any(verdict == "FAULT" for verdict, _, _ in findings))
