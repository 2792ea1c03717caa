"""Goodness of fit: the deviance at the best fit, against the χ² law and against toys.

The statistic is Eq. 5 of Burns and Fisher, 2 Σ (ν − n + n ln(n/ν)), plus the same ratio to the
saturated model for each constraint, whose auxiliary datum counts as one more measurement.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from sheltie.inference.fit.best_fit import BestFit, FitStatistic
from sheltie.inference.hypothesis import Hypothesis
from sheltie.inference.methods import Toys
from sheltie.inference.notes import notes_on_toys
from sheltie.inference.profile import Profile
from sheltie.inference.statistics import Outcome
from sheltie.inference.toys.pool import Progress
from sheltie.model import Array
from sheltie.model.validation import NO_EVENTS
from sheltie.results.fit.parts import GoodnessOfFit
from sheltie.results.tails import AsymptoticTail

FEW_EVENTS = 5  # expected in a bin; the usual least for a χ² law
MOST_SPARSE = 0.2  # Cochran's rule: the share of bins that may expect few events


@dataclass(frozen=True)
class Deviance(FitStatistic):
    """How badly a data set fits."""

    def values(self, profile: Profile, tested: Sequence[Hypothesis], needed: Array) -> Outcome:
        return Outcome.of(np.maximum([profile.fit(h).deviance for h in tested], 0).T)


def goodness_of_fit(
    best: BestFit, n_determined: int, toys: Toys | None, progress: Progress | None
) -> GoodnessOfFit:
    """The degrees of freedom are the bins and constraints, less the `n_determined` parameters.

    Any `toys` are thrown at the best fit, and each is fitted freely.
    """
    statistic, tail = max(best.deviance, 0.0), None
    ndof = int(_counted_bins(best).sum()) + len(best.likelihood.constrained) - n_determined
    p = float(chdtrc(ndof, statistic)) if ndof > 0 else None
    if toys and toys.n_toys:
        (tails,), seed = best.tails(Deviance(), [best.deviance], toys, toys.n_toys, progress)
        tail = tails.plain(seed)
    return GoodnessOfFit(statistic, ndof, AsymptoticTail(p), tail)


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
                f"below about {toys.bound:.1g}."
            )


def _counted_bins(best: BestFit) -> Array:
    """The bins that are in the likelihood, except those without data in which no sample lies."""
    likelihood = best.likelihood
    size = np.bincount(likelihood.cells.bin, likelihood.cells.scale, likelihood.n_bins)
    is_filled = np.maximum(size, likelihood.observed[: likelihood.n_bins]) >= NO_EVENTS
    return is_filled & (likelihood.tables.exposure > 0)
