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

LOW_DISK = 2e9
Finding = tuple[Literal["ok", "note", "FAULT"], str, str]

app = new_app()


def _gpu() -> Iterator[Finding]:
    import torch

    from smartpong.service import gpus

    if not (installed := gpus.installed()):
        yield "note", "driver", "No NVIDIA driver answers. If there is a GPU, install its driver and try nvidia-smi."
        yield "note", "gpu", "None. Runs train on the CPU."
        return
    yield "ok", "driver", f"It sees {', '.join(gpu.name for gpu in installed)}."
    if not gpus.torch_has_cuda():
        yield "FAULT", "gpu", f"torch {torch.__version__} has no CUDA. Install a CUDA build: see pytorch.org."
    elif not gpus.visible(os.environ.get("CUDA_VISIBLE_DEVICES")):
        yield "note", "gpu", "CUDA_VISIBLE_DEVICES hides every GPU. Unset it to use one."
    else:
        try:
            torch.ones(1, device="cuda").item()
            yield "ok", "gpu", f"torch {torch.__version__} computes on it."
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            yield "FAULT", "gpu", f"{cause} Update the driver for CUDA {torch.version.cuda}, or install an older torch."


def _compiler() -> Iterator[Finding]:
    from smartpong.tensors.compiler import missing_tool

    if missing := missing_tool():
        yield "note", "compiler", f"Runs are uncompiled and several times slower. {missing}"
    else:
        yield "ok", "compiler", f"Compiled code is kept in {os.environ['TORCHINDUCTOR_CACHE_DIR']}."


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
    advice = " Make room with `smartpong rm`, or set SMARTPONG_HOME." * (free < LOW_DISK)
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
    """Check the GPU, driver, compiler, disk, socket and terminal, and say how to fix each."""
    findings = [*_gpu(), *_compiler(), *_disk(Home()), *_socket(Home()), *_terminal()]
    print_table((), findings)
    raise typer.Exit(any(verdict == "FAULT" for verdict, _, _ in findings))
