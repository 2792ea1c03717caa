"""From a best fit and its curvature to each parameter's error, interval, pull and impact."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sheltie.inference.fit.crossings import Crossings, Profiler
from sheltie.model import Array, Gaussian, Model, Poisson
from sheltie.results.fit.parts import Covariance, FittedParameter, Impact, Interval, ProfileScan

SCAN_POINTS, SCAN_SIGMAS = 41, 3  # a smooth curve, with a point at the best fit
ROUNDING = 1e-9  # of the difference between two fits at the same minimum
LARGEST_MATRIX = 500  # parameters in a record's covariance, whose JSON grows as their square


class Constraints(NamedTuple):
    """θ₀ and σ₀ of each parameter. The width is zero where the fit has no constraint."""

    centre: Array
    width: Array

    @classmethod
    def of(cls, model: Model) -> Constraints:
        """A Poisson count m with mean τθ stands for m/τ, with its width at the initial θ."""
        centre, width = np.zeros((2, len(model.parameters)))
        for index, parameter in enumerate(model.parameters):
            match parameter.constraint if parameter.has_penalty else None:
                case Gaussian(measured, sigma):
                    centre[index], width[index] = measured, sigma
                case Poisson(count, tau):
                    centre[index], width[index] = count / tau, _poisson_width(parameter.init, tau)
        return cls(centre, width)


def _poisson_width(theta: float, tau: float) -> float:
    """√(τθ)/τ, for a mean τθ of at least one event where the initial one is zero."""
    return (tau * theta if theta > 0 else 1.0) ** 0.5 / tau


def profile_intervals(profiler: Profiler, indices: Array) -> dict[int, Interval]:
    """The interval −2 ln λ < 1 of each of the parameters `indices`."""
    ends = profiler.crossings(np.repeat(indices, 2), np.tile([-1.0, 1.0], len(indices)))
    return dict(zip(indices.tolist(), _intervals(ends), strict=True))


def fitted_parameters(
    profiler: Profiler, intervals: dict[int, Interval]
) -> Iterator[FittedParameter]:
    """One for each of the model's parameters."""
    likelihood, curvature = profiler.best.likelihood, profiler.curvature
    constraints, fitted = Constraints.of(likelihood.model), set(likelihood.fitted.tolist())
    for index, parameter in enumerate(likelihood.model.parameters):
        value, interval = float(profiler.best.point[index]), intervals.get(index)
        error: float | None = float(curvature.observed.errors[index])
        expected: float | None = float(curvature.expected.errors[index])
        if index in fitted and not curvature.has_error[index]:
            error, expected = _longer_side(interval, value), None
        centre, width = float(constraints.centre[index]), float(constraints.width[index])
        yield FittedParameter(
            name=parameter.name,
            value=value,
            error=error,
            expected_error=expected,
            interval=interval,
            pull=(value - centre) / width if width else None,
            constraint=error / width if width and error else None,
            status=(
                "fixed"
                if index not in fitted
                else "on bound"
                if curvature.is_on_bound[index]
                else "fitted"
                if curvature.has_error[index]
                else "undetermined"
            ),
            is_per_bin=parameter.name != parameter.group,
        )


def covariance(profiler: Profiler) -> Covariance:
    """Both matrices, for the parameters with a curvature. In large models, for the shared ones."""
    curvature, likelihood = profiler.curvature, profiler.best.likelihood
    indices = np.flatnonzero(curvature.has_error)
    if len(indices) > LARGEST_MATRIX:
        indices = np.intersect1d(indices, curvature.observed.layout.shared)
        indices = np.sort(
            indices[np.argsort(indices != likelihood.poi, stable=True)][:LARGEST_MATRIX]
        )
    observed, expected = (
        tuple(map(tuple, matrix.rows(indices, indices).tolist()))
        for matrix in (curvature.observed, curvature.expected)
    )
    names = tuple(likelihood.model.parameters[index].name for index in indices)
    return Covariance(names, observed, expected)


def profile_scan(profiler: Profiler, poi: int, mus: Array | None) -> ProfileScan:
    """−2 ln λ at `mus`, or by default out to where it reaches 9 on either side."""
    ends = profiler.crossings(np.full(4, poi), np.array([-2.0, 2.0, -SCAN_SIGMAS, SCAN_SIGMAS]))
    if mus is None:
        centre, reach = profiler.best.point[poi], np.abs(ends.values[2:] - profiler.best.point[poi])
        is_closed = np.isfinite(reach)
        reach[~is_closed] = reach[is_closed].sum() / 4 or SCAN_SIGMAS * profiler.widths[poi]
        steps = np.linspace(-1, 1, SCAN_POINTS)
        mus = centre + steps * np.where(steps < 0, *reach)
    rise = profiler.at(np.full(len(mus), poi), mus).rise
    rise[np.abs(rise) < ROUNDING] = 0
    return ProfileScan(tuple(mus.tolist()), tuple(rise.tolist()), next(_intervals(ends)))


def impacts(profiler: Profiler, poi: int, indices: Array, errors: Array) -> list[Impact]:
    """Up to four fits for each parameter, held at θ̂ ∓ `errors` and θ̂ ∓ σ₀, within its bounds."""
    best, model = profiler.best, profiler.best.likelihood.model
    steps = np.stack([errors, Constraints.of(model).width[indices]], axis=1)[..., None] * [-1, 1]
    held = np.broadcast_to(indices[:, None, None], steps.shape)
    values = np.clip(best.point[held] + steps, best.fitter.lower[held], best.fitter.upper[held])
    is_moved, changes = values != best.point[held], np.zeros(steps.shape)
    changes[is_moved] = profiler.at(held[is_moved], values[is_moved]).mu - best.point[poi]
    ranked = np.argsort(-np.abs(changes[:, 0]).max(axis=1), stable=True)
    return [
        Impact(
            name=model.parameters[indices[k]].name,
            postfit=tuple(changes[k, 0].tolist()),
            prefit=tuple(changes[k, 1].tolist()) if steps[k, 1].any() else None,
        )
        for k in ranked
    ]


def _intervals(ends: Crossings) -> Iterator[Interval]:
    for pair, is_cut in zip(ends.values.reshape(-1, 2), ends.is_cut.reshape(-1, 2), strict=True):
        lower, upper = (float(end) if np.isfinite(end) else None for end in pair)
        yield Interval(lower, upper, tuple(is_cut.tolist()))


def _longer_side(interval: Interval | None, value: float) -> float | None:
    ends = (interval.lower, interval.upper) if interval else ()
    return max((abs(end - value) for end in ends if end is not None), default=None)
