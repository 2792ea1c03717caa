"""A binned model fitted without some of its bins, beside the fit to all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sheltie.engine import Likelihood
from sheltie.inference.fit.best_fit import BestFit, FitStatistic, best_fit
from sheltie.inference.fit.floors import continued_through_floors
from sheltie.inference.fit.goodness import FEW_EVENTS
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.notes import is_on_bound
from sheltie.inference.profile import Profile
from sheltie.inference.shifts.algebra import Directions, chi2_tail, find_directions
from sheltie.inference.shifts.estimate import Estimate
from sheltie.inference.shifts.information import BinInformation, InformationMatrix
from sheltie.inference.shifts.selection import by_channel
from sheltie.inference.statistics import Outcome
from sheltie.lists import quoted
from sheltie.model import Array

OTHER_MINIMUM = 1e-3  # a difference in deviance that tells two minima apart
NOT_QUADRATIC = 0.25  # the share of a rise in deviance that the information may miss
# The most multiply-adds to spend on the information at each toy's own best fit.
MOST_WORK_PER_TOY = 1e8


class Subset:
    """The fit without the bins marked in `is_dropped`, and the χ² of its shift from `full`.

    Both covariances come from `information`, that expected at the full best fit. Their difference
    is then positive semi-definite, and its rank is at most the number of bins dropped.
    """

    def __init__(
        self, full: BestFit, information: BinInformation, is_dropped: Array, cutoff: float
    ) -> None:
        self.full, self.information, self.is_dropped = full, information, is_dropped
        self.fit, self.has_other_minimum = _fit_subset(full, is_dropped)
        # Of the fitted parameters, those that have a shift; `measured` indexes the model's.
        self.is_measured = information.of(~is_dropped).measured()
        self.measured = full.likelihood.fitted[self.is_measured]
        self.directions = self._directions(information, cutoff, int(is_dropped.sum()))
        self.ndof = len(self.directions.widths)
        self.chi2 = self.chi2_at(None, self.fit.point - full.point)

    @property
    def rank(self) -> int:
        """What `ndof` would be without a cutoff."""
        return len(self._directions(self.information, 0.0, int(self.is_dropped.sum())).widths)

    def estimates(self) -> tuple[Estimate, Estimate]:
        """The full fit and the subset's, for the parameters that the subset measures."""
        return (
            estimate_of(self.full, self.information.full, self.is_measured),
            estimate_of(self.fit, self.information.of(~self.is_dropped), self.is_measured),
        )

    def chi2_at(self, information: BinInformation | None, shift: Array) -> float:
        """The χ² of a `shift` of all parameters, with the `information` at a toy's best fit.

        None stands for the data's. A toy gets as many directions as the data have.
        """
        directions = self.directions
        if information is not None:
            directions = self._directions(information, 0.0, self.ndof)
        return float(np.sum((directions.projection @ shift[self.measured]) ** 2))

    def _directions(self, information: BinInformation, cutoff: float, max_ndof: int) -> Directions:
        """The directions, found among the few combinations of parameters that can gain.

        These are the slopes of the dropped bins, and whatever ties the measured parameters to
        the others. The `projection` acts on the measured parameters; `vectors` are not needed.
        """
        is_measured, subset = self.is_measured, information.of(~self.is_dropped)
        if not is_measured.any():
            return Directions(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))
        scale = subset.scale[is_measured]
        gaining = np.vstack([information.rows[self.is_dropped], subset.matrix[~is_measured]])
        basis = np.linalg.qr((gaining[:, is_measured] / scale).T)[0].T * scale
        combinations = np.zeros((len(basis), len(is_measured)))
        combinations[:, is_measured] = basis
        wider = subset.covariance(combinations)
        gain = wider - information.full.covariance(combinations)
        found = find_directions(gain, wider, cutoff, max_ndof)
        return found._replace(projection=found.projection @ basis)

    def cautions(self) -> Iterator[str]:
        """Reasons to doubt the χ² law."""
        yield from cautions_on(self.full, self.is_dropped)
        if names := set(on_bounds(self.fit, self.measured)) - set(on_bounds(self.full)):
            yield f"the subset's fit has {quoted(sorted(names))} on a bound"
        if self.has_other_minimum:
            yield "the subset has several minima"
        likelihood, information = self.fit.likelihood, self.information.of(~self.is_dropped)
        rise = likelihood.deviance(likelihood.observed, self.full.point) - self.fit.deviance
        shift = (self.fit.point - self.full.point)[likelihood.fitted]
        parabola = shift @ information.matrix @ shift
        if self.ndof and abs(parabola - rise) > 1 + NOT_QUADRATIC * rise:
            yield f"−2 ln L is far from quadratic (it rises by {rise:.1f}, not {parabola:.1f})"


@dataclass(frozen=True, eq=False)
class ShiftChi2(FitStatistic):
    """The χ² of each of the `subsets`, for toys as for the data.

    It gives the first subset's shifts too `with_shifts`, and otherwise their `minus_log_least_p`.
    """

    subsets: tuple[Subset, ...]
    with_shifts: bool = False
    least_round = 250  # a toy costs ten times its fits, and small rounds spread over more workers

    @property
    def key(self) -> str:
        parts = [(s.fit.likelihood.model.digest, s.ndof) for s in self.subsets]
        return repr(["shifts", parts, self.with_shifts])

    def values(self, profile: Profile, tested: Sequence[Hypothesis], needed: Array) -> Outcome:
        fitters = [profile.fitter, *(subset.fit.fitter for subset in self.subsets)]
        whole, *parts = (profile.with_fitter(fitter).fit(FREE).points for fitter in fitters)
        likelihood, chi2 = profile.fitter.likelihood, np.empty((len(whole), len(parts)))
        is_cheap = is_cheap_per_toy(likelihood)
        for toy, point in enumerate(whole):
            information = BinInformation(likelihood, point) if is_cheap else None
            for k, (subset, part) in enumerate(zip(self.subsets, parts, strict=True)):
                chi2[toy, k] = subset.chi2_at(information, part[toy] - point)
        if self.with_shifts:
            return Outcome(chi2, (parts[0] - whole)[:, self.subsets[0].measured])
        ndof = np.array([subset.ndof for subset in self.subsets])
        return Outcome.of(np.column_stack([chi2, minus_log_least_p(chi2, ndof)]))


def minus_log_least_p(chi2: Array, ndof: Array) -> Array:
    """−ln of the least asymptotic p-value along the last axis."""
    return -np.log(np.maximum(np.vectorize(chi2_tail)(chi2, ndof).min(axis=-1), 1e-300))


def cautions_on(fit: BestFit, bins: Array) -> Iterator[str]:
    """Reasons to doubt a χ² law for a test that rests on `bins`."""
    if names := on_bounds(fit):
        yield f"the fit has {quoted(names)} on a bound"
    if continued_through_floors(fit.likelihood, fit.point)[1].size:
        yield "the fit has a sample on its floor at zero"
    least = fit.likelihood.yields(fit.point)[bins].min()
    if least < FEW_EVENTS:
        yield f"a bin expects only {round(max(least, 0), 3):.2g} events"


def on_bounds(fit: BestFit, among: Array | None = None) -> list[str]:
    """The names of the fitted parameters, or of those `among` them, that end on a bound."""
    chosen = np.flatnonzero(is_on_bound(fit.fitter, fit.point))
    return names_of(fit.likelihood, chosen if among is None else np.intersect1d(chosen, among))


def names_of(likelihood: Likelihood, parameters: Array) -> list[str]:
    return [likelihood.model.parameters[p].name for p in parameters]


def estimate_of(fit: BestFit, information: InformationMatrix, is_chosen: Array) -> Estimate:
    """`fit` as a plain estimate of the fitted parameters marked in `is_chosen`."""
    chosen = fit.likelihood.fitted[is_chosen]
    covariance = information.covariance(np.eye(len(is_chosen))[is_chosen])
    return Estimate(fit.point[chosen], covariance, names_of(fit.likelihood, chosen))


def is_cheap_per_toy(likelihood: Likelihood) -> bool:
    """Whether each toy can have the information at its own best fit."""
    n = len(likelihood.fitted)
    return n**2 * (n + likelihood.n_bins) <= MOST_WORK_PER_TOY


def _fit_subset(full: BestFit, is_dropped: Array) -> tuple[BestFit, bool]:
    """The subset's best fit, and whether descent from the full fit ends in another minimum."""
    model = full.likelihood.model
    fit = best_fit(model.drop(by_channel(model, is_dropped)), "the subset")
    nearby = fit.fitter.fit(fit.likelihood.observed, full.point, precise=True)
    excess = nearby.deviance[0] - fit.deviance if nearby.converged[0] else 0.0
    if excess < -OTHER_MINIMUM:
        return BestFit(fit.fitter, nearby.points[0], float(nearby.deviance[0])), False
    return fit, bool(excess > OTHER_MINIMUM)
