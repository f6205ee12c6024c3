"""Asks what a game or a user's class is like. That is anyone's code, so it runs in a process of its own."""

import json
import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from smartpong.core import caller
from smartpong.core.errors import SmartPongError
from smartpong.core.user_code import check_reference, is_reference, read_sources

PROBE_SECONDS = 120
REMEMBERED_SECONDS = 5  # long enough for one request's runs
REMEMBERED_ANSWERS = 256

Answer = dict[str, Any]  # its `code` is the text of the user's files

Variables = frozenset[tuple[str, str]]

_answers: dict[tuple[str, str, Path, Variables], Answer] = {}


def _run(probe: str, name: str, arguments: str, folder: Path, variables: Variables) -> Answer:
    if is_reference(name):
        check_reference(name)
    command = [sys.executable, "-P", "-m", probe, name, arguments, str(folder)]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=dict(variables),
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SmartPongError(f"{name} took more than {PROBE_SECONDS} s to start.") from None
    answer = json.loads(done.stdout or "{}")
    if "code" not in answer:
        raise SmartPongError(answer.get("error", f"{name} crashed Python with status {done.returncode}."))
    return answer


def _is_current(answer: Answer, folder: Path) -> bool:
    return read_sources(answer["code"], folder) == answer["code"]


def _ask(probe: str, name: str, arguments: str, folder: Path, seconds: float) -> Answer:
    """An answer is kept for `seconds`, or until one of its files changes."""
    key = name, arguments, folder, frozenset(caller.variables().items())
    answer = _answers.get(key)
    if answer is None or time.monotonic() > answer["time"] + seconds or not _is_current(answer, folder):
        answer = _run(probe, *key) | {"time": time.monotonic()}
        if len(_answers) >= REMEMBERED_ANSWERS:
            _answers.clear()
        _answers[key] = answer
        if "id" in answer:  # the config goes on under that spelling
            _answers[answer["id"], *key[1:]] = answer
    return answer


def probe_env(game_id: str, arguments: str, folder: Path) -> Answer:
    """See `probes.gymnasium_env`. `arguments` is JSON."""
    return _ask("smartpong.probes.gymnasium_env", game_id, arguments, folder, REMEMBERED_SECONDS)


def probe_class(reference: str, folder: Path, **arguments: Any) -> Answer:
    """See `probes.user_class`. Loading torch takes seconds, so its answers do not expire."""
    text = json.dumps(arguments, sort_keys=True, default=str)
    return _ask("smartpong.probes.user_class", reference, text, folder, math.inf)
