"""From a line of JSON to a checked request."""

import functools
import json
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from smartpong.core.errors import SmartPongError, unknown
from smartpong.protocol.requests import Request

_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def parse(line: bytes, kinds: Iterable[type[Request[Any]]]) -> Request[Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise SmartPongError('A request is one line of JSON, such as {"op": "ls"}.')
    op = str(message.pop("op", ""))
    by_op = {kind.op: kind for kind in kinds}
    if op not in by_op:
        raise unknown("op", op, by_op)
    try:
        return _adapter(by_op[op]).validate_python(message)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SmartPongError(f"{op}: {'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}.") from None
