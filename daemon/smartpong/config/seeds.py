"""Several seeds in place of one: seed=1..5, or seed=1,2,3."""

from smartpong.config.base import parse_list
from smartpong.core.errors import SmartPongError
from smartpong.core.numbers import parse_count

MAX_SEEDS = 1000


def parse_seeds(value: object) -> list[object]:
    """A single seed is left as it is, for the config to check."""
    if not isinstance(value, list | tuple) and not any(sign in str(value) for sign in (",", "..", "[")):
        return [value]
    seeds: list[int] = []
    try:
        items = parse_list(value)
        for item in items if isinstance(items, list | tuple) else ():
            first, is_range, last = str(item).partition("..")
            span = range(parse_count(first), parse_count(last if is_range else first) + 1)
            if not span or len(seeds) + len(span) > MAX_SEEDS:
                raise ValueError
            seeds += span
    except (ValueError, OverflowError):
        seeds = []
    if not seeds or len(set(seeds)) < len(seeds):
        raise SmartPongError(f"seed = {value!s:.80}: give up to {MAX_SEEDS} different seeds, as 7, 1..5 or 1,2,3.")
    return list(seeds)
