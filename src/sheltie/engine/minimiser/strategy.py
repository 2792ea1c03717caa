"""Which stages a fit goes through, and where it is started again."""

from collections.abc import Iterator

import numpy as np

from sheltie.engine.kernels.scratch import MEMORY
from sheltie.engine.likelihood import SOFTNESS, Likelihood
from sheltie.engine.minimiser.minimise import TOLERANCE, Stage
from sheltie.engine.tables.layout import Tables

FINE_TOLERANCE = 1e-13  # what precise fits aim for
FINEST_WITH_SHARED_METRIC = 1e-10  # beyond this, Newton steps get there sooner
ROUGH_TOLERANCE = 0.2  # enough to rank toys by their statistic
# With more events in a bin, its error is below the second-order effects of usual systematics.
MANY_EVENTS = 1e4
SHORT_MEMORY = 5  # a longer one saves fewer steps than it costs, unless the steps are very many
# Tries that take a wild start away from negative yields, where Newton steps crawl. After more, the
# restarts of a fit would miss more of its minima.
BRIEFLY = 6
FAR_SIDE = 4.0  # where a fit is restarted on the flat side of Collie's morph


class Strategy:
    """The stages for one likelihood. Their numbers did best on published and random models."""

    def __init__(self, likelihood: Likelihood) -> None:
        t, n_bins = likelihood.tables, likelihood.n_bins
        # The work of one gradient, in multiply-adds, and that of a factorisation relative to it.
        self.gradient_cost = (
            4 * len(t.shifts) + 20 * len(t.rates) + 8 * len(t.nominal) + 40 * (n_bins + t.n_fitted)
        )
        metric_cost = n_bins * t.n_shared * (min(n_bins, t.n_shared) / 2 + 4)
        self.cost_ratio = metric_cost / self.gradient_cost
        self.has_valleys = bool(likelihood.observed[:n_bins].max() > MANY_EVENTS)

    def rough_stage(self) -> Stage:
        """Steps with the shared metric, for about as long as Newton steps would take instead."""
        max_tries = int(min(8 + 10 * self.cost_ratio, 2000))
        memory = SHORT_MEMORY if max_tries < 50 else MEMORY
        return Stage(False, memory, max_tries, ROUGH_TOLERANCE, SOFTNESS)

    def first_stage(self, tolerance: float, is_near: bool) -> Stage:
        """The same to the end, if the metric `is_near` the results, or else only briefly.

        Rejected steps show that the shared metric misses a valley.
        """
        stage = self.rough_stage()
        return stage._replace(
            tolerance=max(tolerance, FINEST_WITH_SHARED_METRIC),
            max_tries=stage.max_tries if is_near else BRIEFLY,
            extra_tries=stage.max_tries if is_near else 0,
            max_rejections=stage.max_tries / 16 if self.has_valleys else stage.max_rejections,
        )

    def attempts(self, tolerance: float, is_near: bool) -> Iterator[list[Stage]]:
        """Newton steps, with more and less memory, for the fits that each earlier attempt leaves.

        A minimum on a floor's kink is hard to land on, so some attempts round the floors off
        widely and then tighten them.
        """

        def newton(memory: int, max_tries: int) -> Stage:
            return Stage(True, memory, max_tries, tolerance, SOFTNESS)

        def tightening(memory: int, factor: int, levels: int) -> list[Stage]:
            widths = [SOFTNESS * factor**k for k in range(levels, 0, -1)]
            loose = [Stage(True, memory, 40, max(w / 100, TOLERANCE), w) for w in widths]
            return [*loose, newton(memory, 40)]

        first = newton(2, 25)._replace(extra_tries=15)
        if self.has_valleys:
            first = first._replace(max_tries=50, bends_steps=True)
        elif is_near and self.cost_ratio > 1:  # far off, an old metric misleads
            first = newton(SHORT_MEMORY, 48)._replace(extra_tries=32, steps_per_metric=4)
        yield [first]
        yield tightening(0, 5, 5)
        yield [newton(2, 100)]
        yield tightening(2, 3, 9)
        yield [newton(0, 200)]
        yield [newton(MEMORY, 500)]


def flat_sides(t: Tables) -> list[tuple[int, float]]:
    """Where to restart each parameter whose Collie morph flattens enough for a second minimum.

    Far out, the morph's slope is odd ± 4/3 even. A side counts as flat if that halves it.
    """
    restarts: set[tuple[int, float]] = set()
    for morph in t.morphs[t.curves["is_collie"][t.morphs["curve"]] > 0]:
        if morph["parameter"] < t.n_fitted:
            shifts = t.shifts[morph["first_shift"] :][: morph["n_cells"]]
            flat = shifts[np.abs(shifts["even"]) * 4 / 3 > np.abs(shifts["odd"]) / 2]
            parameter = int(t.model_index[morph["parameter"]])
            for side in np.unique(np.sign(-flat["odd"] * flat["even"])).tolist():
                values = [0.0, side * FAR_SIDE] if side else [-FAR_SIDE, FAR_SIDE]
                restarts.update((parameter, value) for value in values)
    return sorted(restarts)
