"""A probe's command line, NAME ARGUMENTS FOLDER, and its answer."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from smartpong.core.errors import SmartPongError
from smartpong.core.text import first_line
from smartpong.core.user_code import explain_error, imported_sources, is_reference, module_of, run_in


def answer_with(probe: Callable[[str, dict[str, Any]], dict[str, Any]]) -> None:
    name, arguments, folder = sys.argv[1:]
    # The user's code may print, so the answer gets a descriptor of its own.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        try:
            run_in(folder)
            answer = probe(name, json.loads(arguments))
            answer["code"] = {}
            for reference in filter(is_reference, answer.pop("classes", [name])):
                answer["code"] |= imported_sources(module_of(reference), Path(folder))
        except SmartPongError as error:
            answer = {"error": str(error)}
        except (Exception, SystemExit) as error:
            answer = {"error": f"{name} cannot be made: {explain_error(error) or first_line(error)}"}
        json.dump(answer, out)
    os._exit(0)  # a game may have left a thread running
