"""One run of toys: its seed, who runs and watches it, and how its numbers are reported."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.methods import Toys, choose_seed
from sheltie.inference.runners import Threads
from sheltie.inference.toys.blocks import Experiment
from sheltie.inference.toys.tails import spread
from sheltie.inference.toys.tally import Tally
from sheltie.model import Array

# Called with the number of toys done, and the number now expected in all.
type Progress = Callable[[int, int], None]

HOPELESS = 0.05  # the share of toys with a failed fit at which a run is given up


class ToyRun:
    """One run of toys on an analysis: its seed, and who runs and watches it.

    `mu` is typical of the signal strengths that it will test.
    """

    def __init__(
        self, analysis: Analysis, method: Toys, mu: float, progress: Progress | None
    ) -> None:
        self.analysis, self.method, self.progress = analysis, method, progress
        self.seed = choose_seed(method.seed)
        is_bare = analysis.bare_bins(mu) if analysis.is_discovery else np.zeros(0, bool)
        self.experiment = Experiment(
            analysis.statistic,
            analysis.ensemble,
            self.seed,
            analysis.is_discovery,
            analysis.restarts(mu),
            is_bare,
        )
        self.runner = method.runner or Threads(method.workers)
        self._n_fitted = self._n_failed = 0
        self.expected_toys = self._reported = 0  # for the progress display only

    def count_failures(self, n_toys: int, n_failed: int) -> None:
        """Give up once so many fits have failed that no result could be trusted."""
        self._n_fitted, self._n_failed = self._n_fitted + n_toys, self._n_failed + n_failed
        if self._n_failed > 20 + HOPELESS * self._n_fitted:
            cause = (
                "the priors give absurd yields when drawn together; try the frequentist ensemble"
                if self.analysis.ensemble.is_hybrid
                else "something spoils the fits; `sheltie inspect` lists the usual causes"
            )
            raise ComputationError(
                f"fits failed in {self._n_failed} of {self._n_fitted} toys. Most likely {cause}"
            )

    def report(self, done: int, planned: int) -> None:
        """Tell the watcher, who never sees the count fall when old toys are tested anew."""
        self._reported = max(self._reported, done)
        if self.progress:
            self.progress(self._reported, max(planned, self.expected_toys))

    def settings(self, precision: float) -> dict[str, object]:
        """What decides when the run stops."""
        if self.method.n_toys is not None:
            return {"n_toys": self.method.n_toys}
        return {"precision": precision, "max_toys": self.method.max_toys}

    def summary(self, tally: Tally) -> dict[str, Any]:
        return {"n_toys": tally.n_toys, "n_failed": tally.n_failed, "seed": self.seed}

    def error_of(self, replicas: Array) -> float:
        """The error of a tail probability. That of plain toys is binomial, or 1/N if empty."""
        if (n := self.method.n_toys) is None:
            return spread(replicas)
        p = min(float(replicas[0]), 1.0)
        return math.sqrt(p * (1 - p) / n) if p else 1 / n

    def unresolved(self, name: str, p: float) -> str:
        """A note on a tail that too few toys reached."""
        if (n := self.method.n_toys) is None:
            return f"{name} is unresolved: it is zero, or too small for weighted toys."
        return (
            f"{name} is unresolved: only {round(p * n)} of {n:,} plain toys reached the observed "
            "value. Without a fixed number of toys, importance sampling reaches such tails."
        )
