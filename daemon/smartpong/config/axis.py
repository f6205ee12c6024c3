"""How a Q table sees a value of the state."""

from typing import NamedTuple


class Axis(NamedTuple):
    """One value of a stored observation, as a Q table cuts it into equal bins."""

    column: int
    low: float
    high: float
    bins: int
    width: int = 1  # above 1, the value is an index, stored one-hot in this many columns
