"""`make gpu` goes on past whatever happens to a part. `make gpu-rehearsal` tries the parts themselves."""

import os
import subprocess
import sys

from benchmarks.gpu import run_part

ROW = """print("noise"); print('["speed", "3", "4"]', flush=True)"""


def rows_of(code, seconds=60):
    return [measured for _, measured, _ in run_part("part", [sys.executable, "-c", code], seconds)]


def test_a_part_keeps_its_rows_when_it_fails_or_hangs():
    assert rows_of(ROW) == ["3"]
    assert rows_of(f"{ROW}; exit(5)") == ["3", "FAILED: exit status 5"]
    assert rows_of(f"{ROW}; import signal; signal.pause()", 2) == ["3", "FAILED: stopped after 2 s"]
    assert rows_of(ROW, 0) == ["FAILED: no time was left for it"]


def test_with_no_gpu_it_says_so_and_fails():
    line, hidden = [sys.executable, "-m", "benchmarks.gpu"], os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(line, capture_output=True, text=True, env=hidden)
    assert done.returncode and "no GPU" in done.stderr and not done.stdout
