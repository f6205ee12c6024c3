"""Asks what a game or a user's class is like. That is anyone's code, so it runs in a process of its own."""

import functools
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import check_reference, is_reference, read_sources

PROBE_SECONDS = 120
REMEMBERED_SECONDS = 5  # long enough for one request's runs
REMEMBERED_ANSWERS = 256

Answer = dict[str, Any]  # its `code` is the text of the user's files

_answers: dict[tuple[str, str, Path], Answer] = {}


def _run(probe: str, name: str, arguments: str, folder: Path) -> Answer:
    if is_reference(name):
        check_reference(name)
    command = [sys.executable, "-P", "-m", probe, name, arguments, str(folder)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        raise SmartPongError(f"{name} took more than {PROBE_SECONDS} s to start.") from None
    answer = json.loads(done.stdout or "{}")
    if "code" not in answer:
        raise SmartPongError(answer.get("error", f"{name} crashed Python with status {done.returncode}."))
    return answer


@functools.lru_cache(64)
def _probe_env(game_id: str, options: str, folder: Path, _epoch: int) -> Answer:
    return _run("smartpong.probes.gymnasium_env", game_id, options, folder)


def _is_current(answer: Answer, folder: Path) -> bool:
    return read_sources(answer["code"], folder) == answer["code"]


def probe_env(game_id: str, options: str, folder: Path) -> Answer:
    """A Gymnasium game's `id` and `facts`. `options` is JSON."""
    epoch = int(time.monotonic() / REMEMBERED_SECONDS)
    if not _is_current(_probe_env(game_id, options, folder, epoch), folder):
        _probe_env.cache_clear()
    return _probe_env(game_id, options, folder, epoch)


def probe_class(reference: str, folder: Path, **arguments: Any) -> Answer:
    """See `probes.user_class`. Loading torch takes seconds, so an answer is kept until one of its files changes."""
    key = reference, json.dumps(arguments, sort_keys=True, default=str), folder
    answer = _answers.get(key)
    if answer is None or not _is_current(answer, folder):
        answer = _run("smartpong.probes.user_class", *key)
        if len(_answers) >= REMEMBERED_ANSWERS:
            _answers.clear()
        _answers[key] = answer
    return answer
