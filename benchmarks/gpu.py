"""`make gpu`: runs the GPU tests, trains each Pong preset, times the H100 targets, and prints one table.

Each part is a process with a time limit, so one that fails or hangs costs only its own rows.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.common import parser_of, print_table
from smartpong.service.placement import Placement

TOTAL_SECONDS = 465  # and a part that hangs has time to stop within 8 minutes
STOP_SECONDS = 10
SECONDS = {  # the most that each part of gpu_parts.py may take, in order
    "waits": 90,
    "tests": 150,
    "presets": 200,
    "sprint": 60,
    "longer": 80,
    "replica": 30,
    "atari": 50,
}
SLOWER_WHEN_SMALL = 10  # a rehearsal has a CPU's speed, and may have two cores


def _end(process: subprocess.Popen[bytes]) -> None:
    """Interrupts it first, so that it stops its daemon."""
    os.killpg(process.pid, signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_part(name: str, line: list[str], seconds: float) -> Iterator[list[str]]:
    """The rows that the command prints as JSON lines, and one more if it fails."""
    if seconds <= 0:
        yield [f"Part `{name}`", "FAILED: no time was left for it", ""]
        return
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(line, stdout=output, start_new_session=True)
        try:
            fault = f"exit status {process.returncode}" if process.wait(seconds) else ""
        except subprocess.TimeoutExpired:
            fault = f"stopped after {seconds:.0f} s"
        finally:
            if process.poll() is None:
                _end(process)
        output.seek(0)
        yield from (json.loads(text) for text in output if text.startswith(b'["'))
    if fault:
        yield [f"Part `{name}`", f"FAILED: {fault}", ""]


def main() -> None:
    parser = parser_of(__doc__, SECONDS)
    parser.add_argument("--small", action="store_true", help="a rehearsal, whose figures mean nothing")
    options = parser.parse_args()
    placement, listed = Placement(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if not (usable := placement.usable(listed)):
        sys.exit(f"There is no GPU to test. {placement.warning(listed) or '`smartpong doctor` says more.'}")
    os.environ["CUDA_VISIBLE_DEVICES"] = usable[0].uuid

    began, scale, rows = time.monotonic(), SLOWER_WHEN_SMALL if options.small else 1, []
    for name in options.only:
        spent = time.monotonic() - began
        print(f"{spent:4.0f} s: {name}", file=sys.stderr, flush=True)
        line = [sys.executable, "-m", "benchmarks.gpu_parts", name, *(["--small"] if options.small else [])]
        rows.extend(run_part(name, line, min(scale * SECONDS[name], scale * TOTAL_SECONDS - spent)))
    rows.append(["All of this", f"{time.monotonic() - began:.0f} s", "480 s"])
    print_table(
        (f"{usable[0].name}{', rehearsed at a small size' if options.small else ''}", "Measured", "Target"), rows
    )
    sys.exit(any("FAILED" in measured for _, measured, _ in rows))


if __name__ == "__main__":
    main()
