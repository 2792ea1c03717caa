"""Goodness of fit: the deviance at the best fit, against the χ² law and against toys.

The statistic is Eq. 5 of Burns and Fisher, 2 Σ (ν − n + n ln(n/ν)), plus the same ratio to the
saturated model for each constraint, whose auxiliary datum counts as one more measurement.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from sheltie.inference.fit.best_fit import BestFit
from sheltie.inference.methods import choose_seed
from sheltie.inference.notes import notes_on_toys
from sheltie.inference.plain_toys import map_toys, tail_fraction
from sheltie.inference.statistics import TIE
from sheltie.inference.toy_run import Progress
from sheltie.model import Array
from sheltie.model.validation import NO_EVENTS
from sheltie.results.fit.parts import GoodnessOfFit
from sheltie.results.tails import AsymptoticTail, ToyTail

FEW_EVENTS = 5
MOST_SPARSE = 0.2  # Cochran's rule: the share of bins that may expect few events


def goodness_of_fit(best: BestFit, n_determined: int, toys: ToyTail | None) -> GoodnessOfFit:
    """The degrees of freedom are the bins and constraints, less the `n_determined` parameters."""
    statistic = max(best.deviance, 0.0)
    ndof = int(_counted_bins(best).sum()) + len(best.likelihood.constrained) - n_determined
    p = float(chdtrc(ndof, statistic)) if ndof > 0 else None
    return GoodnessOfFit(statistic, ndof, AsymptoticTail(p), toys)


def toy_tail(
    best: BestFit, n_toys: int, seed: int | None, workers: int | None, progress: Progress | None
) -> ToyTail:
    """The share of toys, thrown at the best fit and each fitted freely, that fit no better."""

    def count(data: Array) -> tuple[int, int]:
        fits = best.fitter.fit(data, best.point, around=best.point)
        is_in_tail = np.maximum(fits.deviance, 0) >= best.deviance - TIE
        return int(is_in_tail.sum()), int(np.sum(~fits.converged))

    seed, n_in_tail, n_failed = choose_seed(seed), 0, 0
    for in_tail, failed in map_toys(
        best.likelihood,
        best.point,
        count,
        n_toys=n_toys,
        seed=seed,
        workers=workers,
        progress=progress,
    ):
        n_in_tail, n_failed = n_in_tail + in_tail, n_failed + failed
    return ToyTail(*tail_fraction(n_in_tail, n_toys), n_toys, n_failed, seed)


def notes_on_goodness(best: BestFit, goodness: GoodnessOfFit) -> Iterator[str]:
    """What limits the meaning of the p-values."""
    expected = best.likelihood.yields(best.point)[_counted_bins(best)]
    n_sparse = int(np.sum(expected < FEW_EVENTS))
    if goodness.asymptotic.p is None:
        yield "No degree of freedom is left, so the goodness of fit has no χ² p-value."
    elif n_sparse > MOST_SPARSE * len(expected):
        yield (
            f"Fewer than {FEW_EVENTS} events are expected in {n_sparse:,} of {len(expected):,} "
            "bins, so the goodness of fit may not follow the χ² law. Use the p-value from toys."
        )
    if toys := goodness.toys:
        yield from notes_on_toys(toys.n_toys, toys.n_failed)
        if toys.p == 0:
            yield (
                f"None of the {toys.n_toys:,} toys fits as badly as the data, so their p-value is "
                f"below about {min(3 / toys.n_toys, 1):.1g}."
            )


def _counted_bins(best: BestFit) -> Array:
    """The bins that are in the likelihood, except those without data in which no sample lies."""
    likelihood = best.likelihood
    size = np.bincount(likelihood.cells.bin, likelihood.cells.scale, likelihood.n_bins)
    is_filled = np.maximum(size, likelihood.observed[: likelihood.n_bins]) >= NO_EVENTS
    return is_filled & (likelihood.tables.exposure > 0)
