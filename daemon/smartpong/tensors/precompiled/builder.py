"""The process that builds libraries. It reads requests from stdin, and writes a line to stdout as each is done."""

import contextlib
import gc
import json
import multiprocessing.connection
import os
import pickle
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from filelock import FileLock

from smartpong.core.errors import SmartPongError
from smartpong.core.text import first_line
from smartpong.tensors.compiler import OPTIONS
from smartpong.tensors.devices import CPU
from smartpong.tensors.precompiled import cache
from smartpong.tensors.precompiled.builds import Request

if TYPE_CHECKING:
    from smartpong.tensors.precompiled.tracing import Trace

AOT_OPTIONS: dict[str, Any] = OPTIONS | {
    **CPU.inductor_options,
    "aot_inductor.precompile_headers": False,  # that takes longer than it saves in a run's few builds
    "aot_inductor.compile_wrapper_opt_level": "O0",
}


def _compile(trace: "Trace", library: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch
        built = torch._inductor.aot_compile(trace.graph, tuple(trace.examples), options=AOT_OPTIONS)
        cache.write_library(library, Path(str(built)).read_bytes(), trace.ranges())


def build(request: Request) -> None:
    from smartpong.tensors.precompiled import tracing

    description = request.description
    torch.set_num_threads(description.threads)
    request.entry.parent.mkdir(parents=True, exist_ok=True)
    trace = tracing.trace(description)
    if cache.read_source_digest() != request.source_digest:
        raise SmartPongError("SmartPong's files have changed since it started. Restart it, or its daemon.")
    constants = [buffer.tolist() for buffer in trace.graph.buffers()]
    types = [description.types[number] for number in trace.inputs]
    name = cache.digest(trace.graph.code, constants, types, len(trace.sizes), description.threads, AOT_OPTIONS)
    library = request.entry.with_name(f"{name}.so")
    with FileLock(library.with_suffix(".lock")):  # another worker may be building the same
        if not cache.library_info(library):
            _compile(trace, library)
    cache.write(request.entry, pickle.dumps(cache.Entry(library.name, trace.inputs, trace.outputs, trace.result)))


def _build_and_answer(number: int, request: Request, answers: int) -> None:
    cause = ""
    try:
        build(request)
    except Exception as error:
        traceback.print_exc()
        cause = first_line(error)
    with contextlib.suppress(BrokenPipeError):  # the caller has gone, and the next one will find the library
        os.write(answers, json.dumps([number, cause]).encode() + b"\n")


def _import_compiler() -> None:
    """Once, for all the forks."""
    cache.inductor_folder()
    os.environ["AOT_INDUCTOR_ENABLE_LINE_TABLES"] = "0"  # they are only for debuggers
    os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"  # the CPU's flags say so. Compiling a test of each takes seconds
    import torch._inductor.compile_fx  # noqa: F401
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    import smartpong.tensors.precompiled.tracing  # noqa: F401

    pick_vec_isa()


def main() -> None:
    gc.disable()  # the process is brief, and tracing makes many objects for a collection to visit
    warnings.simplefilter("ignore", FutureWarning)  # torch's, about its own code
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _import_compiler()
    sent = sys.stdin.buffer.read()
    if not sent:  # the caller was killed
        return
    requests: list[Request] = pickle.loads(sent)
    cache.prune()
    # In order, as cores come free. What training can do without is last: at a low priority, it could starve.
    processes = []
    running: list[Any] = []  # the sentinels of processes
    for number, request in sorted(enumerate(requests), key=lambda pair: pair[1].in_background):
        while len(running) >= len(os.sched_getaffinity(0)):
            running.remove(multiprocessing.connection.wait(running)[0])
        process = multiprocessing.get_context("fork").Process(target=_build_and_answer, args=(number, request, answers))
        process.start()
        processes.append(process)  # its sentinel closes when it is collected
        running.append(process.sentinel)


if __name__ == "__main__":
    main()
