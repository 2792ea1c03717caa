"""What limits the meaning of a fit's errors, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from sheltie.inference.fit.crossings import Profiler
from sheltie.inference.fit.floors import ZERO_YIELD, floored_bins
from sheltie.inference.notes import at_range_ends
from sheltie.lists import quoted
from sheltie.results.fit.parts import Covariance, FittedParameter

LOPSIDED = 1.5  # a side of μ's interval that differs from its error by this factor earns a note


def notes_on_fit(
    profiler: Profiler, parameters: Sequence[FittedParameter], covariance: Covariance, refits: int
) -> Iterator[str]:
    """Notes on parameters without a proper curvature, on failed fits, and on further minima."""
    best, curvature = profiler.best, profiler.curvature
    from_interval = "An error given there is the longer side of the profile-likelihood interval."
    for is_affected, text in (
        (
            curvature.is_on_bound,
            "On a bound, and held there for the other errors: {}. " + from_interval,
        ),
        (
            curvature.is_undetermined,
            "Not determined, for lack of any effect or as degenerate with others: {}. "
            + from_interval,
        ),
        (
            curvature.is_on_kink,
            "On the kink of the interpolation, with the error from the curvature on one side: {}.",
        ),
        (
            curvature.is_not_convex,
            "The deviance does not curve upwards in every direction, so the expected information "
            "stands in for part of the errors of: {}.",
        ),
        (
            [p.status == "fitted" and p.interval and any(p.interval.is_cut) for p in parameters],
            "The profile-likelihood interval is open or ends on a bound for: {}.",
        ),
    ):
        if names := [p.name for p, flag in zip(parameters, is_affected, strict=True) if flag]:
            yield text.format(quoted(names))

    if best.likelihood.poi is not None:
        yield from _notes_on_signal(parameters[best.likelihood.poi])
    is_floored = floored_bins(best.likelihood, best.point)
    if np.any(is_floored & (best.likelihood.yields(best.likelihood.nominal) > ZERO_YIELD)):
        yield (
            "The errors leave out the empty bins whose fitted yield is zero, where the likelihood "
            "has a kink. Profile-likelihood intervals include them."
        )
    if curvature.samples_on_floor.size:
        samples = [(s.name, c.name) for c in best.likelihood.model.channels for s in c.samples]
        resting = ["{}' in '{}".format(*samples[k]) for k in curvature.samples_on_floor]
        yield (
            f"The fit rests on the floor at zero of {quoted(resting)}, where the likelihood has a "
            "kink. Errors come from the curvature above it; prefer profile-likelihood intervals."
        )
    if not curvature.is_complete:
        yield (
            "The model has very many samples and parameters for its bins. Along the directions in "
            "which no bin's yield changes, the constraints stand in for the curvature."
        )
    if (n_errors := int(curvature.has_error.sum())) > len(covariance.names):
        yield (
            f"The covariance matrices list {len(covariance.names):,} of {n_errors:,} parameters, "
            "and none that acts on one bin only. All errors take all parameters into account."
        )
    if names := sorted(profiler.at_range_ends - set(at_range_ends(best.fitter, best.point))):
        yield (
            f"In fits at other values of μ the stated range binds for {quoted(names)}, so the "
            "interval or the scan of μ may depend on that range."
        )
    if profiler.n_failed:
        yield (
            f"{profiler.n_failed:,} of the {profiler.n_fits:,} fits behind the intervals, the scan "
            "and the impacts did not converge. They are taken at the lowest point found."
        )
    if refits:
        yield (
            "The likelihood has several minima: a fit with one parameter held beat the first free "
            "fit, which was redone from there."
        )
    if profiler.lower_point is not None:
        yield (
            f"After {refits} new starts a fit with one parameter held still beats the best fit, "
            "which is therefore not the lowest minimum."
        )


def _notes_on_signal(mu: FittedParameter) -> Iterator[str]:
    if mu.status == "undetermined":
        yield f"'{mu.name}' has no unique best fit, so no impacts on it are given."
    elif (
        mu.error and mu.interval and mu.interval.lower is not None and mu.interval.upper is not None
    ):
        sides = np.array([mu.value - mu.interval.lower, mu.interval.upper - mu.value]) / mu.error
        if sides.max() > LOPSIDED or sides.min() < 1 / LOPSIDED:
            yield (
                f"The likelihood is far from Gaussian in '{mu.name}'. Quote its profile-likelihood "
                "interval, not its error."
            )
