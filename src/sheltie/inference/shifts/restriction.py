"""A binned model against the same with some parameters held: the paper's appendix."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.engine import Fits
from sheltie.errors import InputError
from sheltie.inference.fit.best_fit import BestFit, best_fit, free_fitter, holding
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.inference.notes import at_range_ends
from sheltie.inference.shifts import calibration as toys
from sheltie.inference.shifts.algebra import chi2_tail, extension_shift
from sheltie.inference.shifts.calibration import Calibration, Outcomes
from sheltie.inference.shifts.precision import Precision, Precisions, check_size
from sheltie.inference.shifts.selection import bins_in_use
from sheltie.inference.shifts.subset import cautions_on, estimate_of, names_of, on_bounds
from sheltie.inference.toy_run import Progress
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

    >>> wilks(model, Toys(seed=1), restrict={"mu": 0}).toys.p
    """
    toys.check_method(method)
    pair = _Pair(model, restrict)
    extended, null, likelihood = pair.extended, pair.null, pair.extended.likelihood
    precision, is_held = Precisions(likelihood, null.point).full, pair.is_held
    is_measured = precision.measured()
    if not is_measured[is_held].all():
        names = names_of(likelihood, likelihood.fitted[is_held & ~is_measured])
        raise InputError(f"the data cannot measure {quoted(names)}, so there is nothing to test")
    wider = estimate_of(extended, precision, is_measured)
    # With the held parameters cut off from the rest, this is the inverse of Eq. 21's first block.
    apart = Precision(np.where(is_held == is_held[:, None], precision.matrix, 0))
    narrower = estimate_of(null, apart, is_measured)
    free = [name for name in narrower.names if name not in pair.fixed]
    shift = extension_shift(wider, narrower.select(free), pair.fixed)
    statistic = max(null.deviance - extended.deviance, 0.0)
    p = chi2_tail(statistic, shift.ndof)

    notes = [*extended.notes, *[toys.BLINDED] * model.blinded]
    if names := at_range_ends(pair.restricted.fitter, null.point):
        notes.append(f"In the restricted fit the stated range binds for {quoted(names)}.")
    if unmeasured := names_of(likelihood, likelihood.fitted[~is_measured]):
        notes.append(f"The restricted model cannot measure {quoted(unmeasured)}: left out.")
    cautions = list(cautions_on(null, bins_in_use(model)))
    if names := sorted(set(on_bounds(extended)) - set(on_bounds(null))):
        cautions.append(f"the extended fit has {quoted(names)} on a bound")
    cautions += ["some parameters are not measured"] * bool(unmeasured)
    notes += toys.notes_on_cautions(cautions)
    calibration, tail = Calibration([statistic], shift.ndof, len(shift.names)), None
    if isinstance(method, Toys):
        kept = likelihood.fitted[is_measured]
        calibration.run(null, lambda data: pair.fit_block(data, kept), method, p, progress)
        tail = calibration.tail(is_blinded=model.blinded)
        notes += toys.notes_on_tail(method, tail)

    observed = (
        toys.seen(model, column) for column in (wider.values, narrower.values, shift.values)
    )
    expected = (shift.sigma.tolist(), wider.errors.tolist(), calibration.sigma())
    chi2, quadratic, shown_p = toys.seen(model, [statistic, shift.chi2, p])
    return Wilks(
        digest=model.digest,
        settings={"poi": model.poi, "restrict": pair.fixed, **toys.toy_settings(method)},
        notes=tuple(notes),
        parameters=tuple(map(ExtensionShift, shift.names, *observed, *expected, strict=True)),
        chi2=chi2,
        quadratic_chi2=quadratic,
        ndof=shift.ndof,
        asymptotic=AsymptoticTail(shown_p),
        toys=tail,
        histogram=calibration.histogram(),
        scatter=calibration.scatter(shift, wider.errors, pair.fixed),
    )


class _Pair:
    """The `extended` fit, and the `null`: the restricted fit as a point of the extended model."""

    def __init__(self, model: Model, restrict: Mapping[str, float]) -> None:
        fitter = free_fitter(model)
        likelihood = fitter.likelihood
        check_size(likelihood)
        self.fixed = _fixed_values(model, names_of(likelihood, likelihood.fitted), restrict)
        self.is_held = np.isin(names_of(likelihood, likelihood.fitted), list(self.fixed))
        for p in likelihood.fitted[self.is_held]:
            name, low, high = model.parameters[p].name, fitter.lower[p], fitter.upper[p]
            if not low <= self.fixed[name] <= high:
                raise InputError(f"'{name}' must lie between {low:g} and {high:g}")
        self.restricted = best_fit(holding(model, self.fixed), "the restricted model")
        # A held parameter's constraint is no term of the restricted likelihood, where it would be
        # constant. So that has fewer columns of data, and deviances are taken from the extended.
        column = {p: likelihood.n_bins + k for k, p in enumerate(likelihood.constrained)}
        own = self.restricted.likelihood.constrained
        self.columns = [*range(likelihood.n_bins), *(column[p] for p in own)]

        point, best = self.restricted.point, best_fit(model)
        self.null = BestFit(
            best.fitter, point, float(likelihood.deviance(likelihood.observed, point))
        )
        fits = Fits(best.point[None], np.array([best.deviance]), np.array([True]))
        fits.keep_lower(np.arange(1), fitter.fit(likelihood.observed, point, precise=True))
        self.extended = BestFit(best.fitter, fits.points[0], float(fits.deviance[0]))

    def fit_block(self, data: Array, kept: Array) -> Outcomes:
        """Wilks' statistic for each toy, and the shifts of the parameters in `kept`."""
        truth, fitter = self.null.point, self.extended.fitter
        held = self.restricted.fitter.fit(data[:, self.columns], truth, around=truth)
        free = fitter.fit(data, held.points, around=truth)
        statistic = np.maximum(fitter.likelihood.deviance(data, held.points) - free.deviance, 0)
        shifts = (free.points - held.points)[:, kept]
        return Outcomes(statistic[:, None], held.converged & free.converged, shifts)


def _fixed_values(
    model: Model, names: list[str], restrict: Mapping[str, float]
) -> dict[str, float]:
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
        fixed |= dict.fromkeys(chosen, float(value))
    return fixed
