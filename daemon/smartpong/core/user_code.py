"""Users' own classes, which configs name as `module:Class`. Only workers, probes and commands import them."""

import importlib
import importlib.util
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from smartpong.core.errors import SmartPongError, unknown
from smartpong.core.text import first_line

REFERENCE = re.compile(r"[\w.]{1,100}:[\w./-]{1,100}")  # a Gymnasium id may follow the colon, too
MAX_RECORDED_BYTES = 1_000_000
IN_A_FILE = (
    "{name} is defined in a notebook cell or in the script that is running, where a worker cannot import it. "
    'Put it in a file of its own, such as my_code.py, and name it as "my_code:{name}".'
)

SourceFiles = dict[str, str]  # text by path, which is relative if the file is in the run's folder


def is_reference(text: str) -> bool:
    return ":" in text


def module_of(reference: str) -> str:
    return reference.partition(":")[0]


def reference_to(kind: type) -> str:
    """For a class that a Python caller has passed in place of its name."""
    if kind.__module__ == "__main__" or kind.__qualname__ != kind.__name__:
        raise SmartPongError(IN_A_FILE.format(name=kind.__name__))
    return f"{kind.__module__}:{kind.__name__}"


def check_reference(text: str) -> str:
    module, _, name = text.partition(":")
    if module == "__main__":
        raise SmartPongError(IN_A_FILE.format(name=name))
    if module.endswith(".py") or not REFERENCE.fullmatch(text):
        raise SmartPongError(
            f"{text[:200]!r} is not module:Class. For the class Net in the file nets/mine.py, write nets.mine:Net."
        )
    return text


def look_in(folder: str | Path) -> None:
    """Lets modules be found in this folder, after Python's own path."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def run_in(folder: str | Path) -> None:
    """Makes it the working directory too, as it was for the user, and hides this process's arguments."""
    del sys.argv[1:]
    look_in(folder)
    if Path(folder).is_dir():
        os.chdir(folder)


def import_module(name: str) -> ModuleType:
    # Cached bytecode would hide an edit that kept the file's size and was made within a second.
    was_set = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        file = f"{name.replace('.', '/')}.py"
        raise SmartPongError(f"There is no {file} in {sys.path[-1]}, and no module {name} on Python's path.") from None
    finally:
        sys.dont_write_bytecode = was_set


def import_class(reference: str, base: type) -> Any:
    module_name, _, name = reference.partition(":")
    module = import_module(module_name)
    found = getattr(module, name, None)
    if found is None:
        classes = [
            key for key, value in vars(module).items() if isinstance(value, type) and value.__module__ == module_name
        ]
        raise unknown(f"class in {module.__file__} called", name, classes)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise SmartPongError(f"{reference} is not a subclass of {base.__name__}.")
    return found


def is_users_file(path: str) -> bool:
    """Whether it is neither SmartPong's, nor Python's, nor an installed package's."""
    others = [str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]
    if not Path(path).is_file() or {"site-packages", "dist-packages"} & set(Path(path).parts):
        return False
    return not any(Path(path).is_relative_to(folder) for folder in others)


def read_sources(paths: Iterable[str], folder: Path) -> SourceFiles:
    """Leaves out the files that cannot be read."""
    texts = {}
    for path in paths:
        try:
            texts[path] = importlib.util.decode_source((folder / path).read_bytes())
        except (OSError, SyntaxError, UnicodeDecodeError):
            continue
    return texts


def imported_sources(module_name: str, folder: Path) -> SourceFiles:
    """The module's file and, as far as they fit in the limit, the others in `folder` that this process has imported."""
    files = [getattr(sys.modules[module_name], "__file__", None) or ""]
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if file and Path(file).is_relative_to(folder) and is_users_file(file):
            files.append(file)
    paths = []
    size = 0
    for path in map(Path, dict.fromkeys(files)):
        if path.suffix == ".py" and size + path.stat().st_size <= MAX_RECORDED_BYTES:
            size += path.stat().st_size
            paths.append(str(path.relative_to(folder) if path.is_relative_to(folder) else path))
    return read_sources(paths, folder)


def explain_error(error: BaseException) -> str:
    """The error, after the last line of a user's file that led to it. Empty if no such line did."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}."
    # What torch.compile traces is not on Python's stack, so its errors carry a stack of their own.
    traced = getattr(error, "real_stack", None) or []
    frames = [frame for frame in (*traceback.extract_tb(error.__traceback__), *traced) if is_users_file(frame.filename)]
    is_compilers = type(error).__module__.startswith(("torch._dynamo", "torch._inductor"))
    if not frames:
        return f"Compiling failed with {first_line(error)}. Train with compile=false." if is_compilers else ""
    line = frames[-1].line or ""
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: `{line}`"
    if is_compilers:
        return f"{place} cannot be compiled ({first_line(error)}). Rewrite it, or train with compile=false."
    advice = ""
    if isinstance(error, KeyError) and "live[" in line:
        advice = " Only a Scheduled parameter is live; read the others from self.config."
    elif ".backward(" in line:
        advice = " Take gradients with self.network.gradient."
    return f"{place} raised {first_line(error)}.{advice}"
