"""Handing freed memory back to the system."""

import ctypes


def release_freed() -> None:
    """A worker tells glibc to keep freed blocks, for speed. Checkpoints leave holes there that are never used again."""
    ctypes.CDLL(None).malloc_trim(0)
