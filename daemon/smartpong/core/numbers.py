"""Counts as people type and read them."""

import re
from decimal import Decimal

SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
COUNT = re.compile(r"([+-]?(?:\d[\d_]{0,30}\.?\d{0,30}|\.\d{1,30})(?:e[+-]?\d{1,2})?) ?([kmbg]?)", re.ASCII)


def parse_count(value: object) -> int:
    """Reads 30000000, 30_000_000, 3e7 and 30M alike."""
    match = COUNT.fullmatch(str(value).strip().lower())
    count = Decimal(match[1].replace("_", "")) * SUFFIXES[match[2]] if match else None
    if count is None or count != count.to_integral_value():
        raise ValueError("must be a whole number, such as 2048, 1e6 or 30M")
    return int(count)


def compact(number: float, figures: int = 3) -> str:
    """A few figures and a suffix: 30M, 1.25k, 0.003."""
    rounded = float(f"{number:.{figures}g}")
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:.10g}{suffix}"
    return f"{rounded:.10g}".replace("e-0", "e-")


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"
