"""Optuna's part in a sweep. The study lives in memory, and is told again after a restart what the sweep has stored."""

from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from smartpong.config.sweeps import Interval, Sweep

PLAN = "(plan)"
STARTUP_TRIALS, WARMUP_TENTHS = 5, 3

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Search:
    def __init__(self, sweep: Sweep, seed: int) -> None:
        self.domains = sweep.space.search
        self.space: dict[str, BaseDistribution] = {
            key: FloatDistribution(domain.low, domain.high, log=domain.log)
            if isinstance(domain, Interval)
            else CategoricalDistribution(range(len(domain)))
            for key, domain in (self.domains | {PLAN: [None] * len(sweep.plans)}).items()
        }
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS, constant_liar=True)
        pruner = optuna.pruners.MedianPruner(STARTUP_TRIALS, WARMUP_TENTHS)
        self.study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        self.trials: list[optuna.Trial] = []

    def ask(self, drawn: dict[str, Any] | None = None) -> tuple[int, dict[str, Any], dict[str, Any]]:
        """The next trial's plan, values and raw draws. Giving `drawn` repeats a stored trial."""
        if drawn:
            self.study.enqueue_trial(drawn)
        self.trials.append(self.study.ask(self.space))
        drawn = self.trials[-1].params
        values = {
            key: domain.setting(drawn[key]) if isinstance(domain, Interval) else domain[drawn[key]]
            for key, domain in self.domains.items()
        }
        return drawn[PLAN], values, drawn

    def lags(self, number: int, tenth: int, estimate: float) -> bool:
        """Whether the trial is below the median of the finished ones at the same point."""
        self.trials[number].report(estimate, tenth)
        return bool(self.trials[number].should_prune())

    def tell(self, number: int, score: float | None, pruned: bool) -> None:
        state = TrialState.PRUNED if pruned else TrialState.FAIL if score is None else TrialState.COMPLETE
        self.study.tell(self.trials[number], None if pruned else score, state)
