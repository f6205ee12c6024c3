"""Writing a file that the user has named."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from smartpong.core.errors import SmartPongError


@contextlib.contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """A path to write, which then replaces `target`. If writing fails, `target` stays as it was."""
    real = target.resolve()
    try:
        if real.exists() and not real.is_file():  # such as /dev/stdout
            yield target
            return
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".smartpong-") as folder:
            staged = Path(folder) / target.name
            yield staged
            staged.replace(real)
    except OSError as error:
        raise SmartPongError(f"{target} cannot be written: {error.strerror or error}.") from None
