"""A binned model against the same with some parameters held: the paper's appendix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.engine import Fitter
from sheltie.errors import InputError
from sheltie.inference.fit.best_fit import FitStatistic, best_fit_from, free_fitter
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.inference.notes import at_range_ends
from sheltie.inference.profile import Profile
from sheltie.inference.shifts.algebra import chi2_tail, extension_shift
from sheltie.inference.shifts.calibration import (
    BLINDED,
    Calibration,
    check_method,
    notes_on_cautions,
    toy_settings,
    unless_blinded,
)
from sheltie.inference.shifts.information import BinInformation, InformationMatrix, check_size
from sheltie.inference.shifts.selection import bins_in_use
from sheltie.inference.shifts.subset import cautions_on, estimate_of, names_of, on_bounds
from sheltie.inference.statistics import Outcome
from sheltie.inference.toys.pool import Progress
from sheltie.lists import quoted
from sheltie.model import Array, Model
from sheltie.model.names import suggest
from sheltie.results.shifts.parts import ExtensionShift
from sheltie.results.shifts.record import Wilks
from sheltie.results.tails import AsymptoticTail


@one_blas_thread()
def wilks(
    model: Model,
    method: Asymptotic | Toys,
    *,
    restrict: Mapping[str, float],
    progress: Progress | None = None,
) -> Wilks:
    """Test whether `model` fits better than chance allows when some parameters are set free.

    `restrict` gives their names, globs or groups, and their restricted values. If those are
    true, −2 ln(L_restricted / L_extended) is a χ² with one degree of freedom for each (Wilks),
    and the other parameters shift with the covariance of Gratton and Challinor's Eq. 29. Toys
    are thrown at the restricted fit, and the covariances are taken there.

    >>> wilks(model, Toys(seed=1), restrict={"mu": 0}).ndof
    1
    """
    check_method(method)
    fitter = free_fitter(model)
    likelihood = fitter.likelihood
    check_size(likelihood)
    fixed = restricted_values(fitter, restrict)
    hypothesis = Hypothesis.of({model.index(name): value for name, value in fixed.items()})
    null = best_fit_from(fitter, likelihood.nominal, hypothesis=hypothesis)
    ends = (best_fit_from(fitter, start) for start in (likelihood.nominal, null.point))
    extended = min(ends, key=lambda fit: fit.deviance)
    information = BinInformation(likelihood, null.point).full
    is_held = np.isin(likelihood.fitted, list(hypothesis.values))
    is_measured = information.measured()
    if not is_measured[is_held].all():
        names = names_of(likelihood, likelihood.fitted[is_held & ~is_measured])
        raise InputError(f"the data cannot measure {quoted(names)}, so there is nothing to test")
    wider = estimate_of(extended, information, is_measured)
    # With the held parameters cut off from the rest, this is the inverse of Eq. 21's first block.
    apart = InformationMatrix(np.where(is_held == is_held[:, None], information.matrix, 0))
    narrower = estimate_of(null, apart, is_measured)
    free = [name for name in narrower.names if name not in fixed]
    shift = extension_shift(wider, narrower.select(free), fixed)
    statistic = max(null.deviance - extended.deviance, 0.0)
    p = chi2_tail(statistic, shift.ndof)

    notes = [*extended.notes, *[BLINDED] * model.blinded]
    if names := [name for name in at_range_ends(fitter, null.point) if name not in fixed]:
        notes.append(f"In the restricted fit the stated range binds for {quoted(names)}.")
    if unmeasured := names_of(likelihood, likelihood.fitted[~is_measured]):
        notes.append(f"The restricted model cannot measure {quoted(unmeasured)}: left out.")
    cautions = list(cautions_on(null, bins_in_use(model)))
    if names := sorted(set(on_bounds(extended)) - set(on_bounds(null))):
        cautions.append(f"the extended fit has {quoted(names)} on a bound")
    cautions += ["some parameters are not measured"] * bool(unmeasured)
    notes += notes_on_cautions(cautions)
    ratio = LikelihoodRatio(tuple(likelihood.fitted[is_measured].tolist()))
    calibration = Calibration(null, ratio, [statistic], method, p, progress, hypothesis)
    notes += calibration.notes

    observed = (
        unless_blinded(model, column) for column in (wider.values, narrower.values, shift.values)
    )
    expected = (shift.sigma.tolist(), wider.errors.tolist(), calibration.sigma(len(shift.names)))
    chi2, quadratic, shown_p = unless_blinded(model, [statistic, shift.chi2, p])
    return Wilks(
        digest=model.digest,
        settings={"poi": model.poi, "restrict": fixed, **toy_settings(method)},
        notes=tuple(notes),
        parameters=tuple(map(ExtensionShift, shift.names, *observed, *expected, strict=True)),
        chi2=chi2,
        quadratic_chi2=quadratic,
        ndof=shift.ndof,
        asymptotic=AsymptoticTail(shown_p),
        toys=calibration.tails[0],
        histogram=calibration.histogram(shift.ndof),
        scatter=calibration.scatter(shift, wider.errors, fixed),
    )


@dataclass(frozen=True)
class LikelihoodRatio(FitStatistic):
    """D(tested) − D(free), with the shifts of the parameters that are `shown` as its details."""

    shown: tuple[int, ...]

    def values(self, profile: Profile, tested: Sequence[Hypothesis], needed: Array) -> Outcome:
        free, held = profile.fit(FREE), profile.fit(tested[0])
        ratio = np.maximum(held.deviance - free.deviance, 0)
        return Outcome(ratio[:, None], (free.points - held.points)[:, self.shown])


def restricted_values(fitter: Fitter, restrict: Mapping[str, float]) -> dict[str, float]:
    """The value of each free parameter that a name, glob or group in `restrict` matches."""
    model, names = fitter.likelihood.model, names_of(fitter.likelihood, fitter.likelihood.fitted)
    if not (isinstance(restrict, Mapping) and restrict):
        raise InputError("restrict must give names and values, such as {'mu': 0}")
    fixed: dict[str, float] = {}
    free = set(names)
    for pattern, value in restrict.items():
        chosen = [p.name for p in model.matching(str(pattern)) if p.name in free]
        if not chosen:
            raise InputError(f"no free parameter matches '{pattern}'{suggest(str(pattern), names)}")
        if not (isinstance(value, Real) and np.isfinite(float(value))):
            raise InputError(f"'{pattern}' must be restricted to a number, not to {value!r}")
        for p in map(model.index, chosen):
            low, high = fitter.lower[p], fitter.upper[p]
            if not low <= value <= high:
                raise InputError(
                    f"'{model.parameters[p].name}' must lie between {low:g} and {high:g}"
                )
        fixed |= dict.fromkeys(chosen, float(value))
    return fixed
