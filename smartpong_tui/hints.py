"""What a run's metrics say about its health, in plain words."""

from collections.abc import Mapping, Sequence

import numpy as np

from smartpong.core import stats
from smartpong.core.numbers import compact

WATCHED = ["estimate", "entropy", "dead_relus", "value_loss", "kl", "agent.lr"]
MIN_POINTS = 12
PATIENCE = 5_000_000  # steps at the random score, or a quarter of a shorter run


def hints(series: Mapping[str, Sequence[Sequence[float]]], progress: float, baseline: float | None) -> list[str]:
    """`series` holds (steps, values) by name. `baseline` is random play's score, where it is known."""

    def mean(name: str, start: float, end: float = 1) -> float:
        x, y = np.array(series.get(name, ([], [])))
        if len(x) < MIN_POINTS:
            return float("nan")  # fails every comparison below
        return stats.mean_between(x, y, start, end)

    found = []
    early, late = mean("estimate", 0, 0.05), mean("estimate", 0.8)
    floor = early if baseline is None else baseline
    steps, estimates = series.get("estimate", ([], []))
    is_at_floor = late - floor <= 0.05 * abs(floor) and "agent.lr" in series
    stuck = is_at_floor and (progress > 0.25 or steps[-1] > PATIENCE)
    if stuck and baseline is not None and max(estimates) - floor > 0.25 * abs(floor):
        found.append("It has fallen back to the score of random play. Fork an earlier checkpoint with a lower lr.")
    elif stuck:
        level = "than at the start" if baseline is None else "than random play"
        found.append(
            f"No progress: after {compact(steps[-1])} steps it plays no better {level}. "
            "Try a lower lr, more exploration or more envs."
        )
    if mean("entropy", 0.9) < 0.02 * mean("entropy", 0, 0.01) and stuck:
        found.append("Entropy has collapsed: the policy has stopped trying other actions. Raise entropy, or lower lr.")
    if (dead := mean("dead_relus", 0.9)) > 0.6:
        found.append(f"ReLUs are dying: {dead:.0%} never fire. Lower lr, or fork with activation=leaky-relu.")
    if mean("value_loss", 0.95) > 20 * mean("value_loss", 0.2, 0.6) > 0:
        found.append("The loss is diverging: it is 20 times what it was. Lower lr or gamma.")
    if mean("kl", 0.9) > 0.2:
        found.append("Updates move the policy very far (KL above 0.2). Lower lr, clip or epochs.")
    if series.get("agent.lr") and series["agent.lr"][1][-1:] == [0] and progress < 1:
        found.append("lr is 0, so the agent is frozen.")
    return found
