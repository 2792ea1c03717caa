"""The covariance at a best fit: from the expected information, and from the curvature.

The information, JᵀJ/ν plus the constraints, is analytic. The curvature ½ ∂²D/∂θ∂θ comes from
differences of the analytic gradient along the directions in which the information is the unit
matrix. So every step is the same small part of a standard deviation, whatever the parameters'
scales and however strongly they are correlated.

With far more constrained parameters than bins, the curvature is a diagonal matrix plus one of low
rank. The latter lies in the span of the slopes of the samples' rates and of the cells' morphs, so
only those directions need differences, and a few more steps outside them give the diagonal.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sheltie.engine import Likelihood
from sheltie.engine.slopes import CellSlopes, cell_slopes
from sheltie.engine.tables.layout import KINK_WIDTH
from sheltie.inference import notes
from sheltie.inference.fit.best_fit import BestFit
from sheltie.inference.fit.covariance import Arrow, FactoredCovariance
from sheltie.inference.fit.floors import continued_through_floors, without_floored_bins
from sheltie.inference.fit.information import Information
from sheltie.inference.fit.subspace import is_worth_reducing, orthonormal
from sheltie.model import Array

STEP = 1e-5  # standard deviations; a parameter this near to a bound is on it
LEAST_CURVATURE = 1e-4  # of the expected one; less would give an error that means nothing
CLEARANCE = 3 * KINK_WIDTH  # this near to a kink, derivatives are taken beside it
NO_EFFECT = 1e-8  # the change of D over a parameter's whole range
MOST_DIRECTIONS, MOST_DIRECTIONS_PER_BIN = 300, 15  # their sum bounds the rank that is followed
N_PROBES = 8  # one would do but for rounding, and for parameters that it happens to miss
NOTICEABLE = 0.1  # of an error; if more comes from the information, the parameter is named
HALF_EVENT = 0.5  # added to each bin's mean, so that an empty one gives a rough error too


@dataclass(frozen=True, eq=False)
class Curvature:
    """Both covariances, and for each parameter whatever limits their meaning."""

    observed: FactoredCovariance
    expected: FactoredCovariance
    slopes: CellSlopes  # taken on the same side of each kink
    scale: Array  # the rough error of each parameter with all others held
    n_determined: int  # how many combinations of parameters the data and constraints determine
    is_on_bound: Array  # held there in both covariances
    is_undetermined: Array  # without effect, or degenerate with others
    is_on_kink: Array  # its curvature is that on one side
    is_not_convex: Array  # in part, the information stands in for its curvature
    samples_on_floor: Array  # counted through all channels; the curvature is that above the floor
    is_complete: bool  # if not, the constraints stand in where no bin has a slope

    @property
    def has_error(self) -> Array:
        return (self.observed.errors > 0) & ~self.is_undetermined


def curvature_at(best: BestFit) -> Curvature:
    """The covariances at `best`. Empty bins whose yield is floored at zero are left out."""
    point, fitter = best.point, best.fitter
    likelihood, samples_on_floor = continued_through_floors(
        without_floored_bins(best.likelihood, point), point
    )
    is_fitted = np.isin(np.arange(len(point)), likelihood.fitted)
    scale = rough_errors(best.likelihood, point)
    is_on_bound = notes.is_on_bound(fitter, point, STEP * scale)

    has_kink = likelihood.tables.parameters["has_kink"][likelihood.position] > 0
    is_on_kink = has_kink & is_fitted & ~is_on_bound & (np.abs(point) < CLEARANCE)
    point = np.where(is_on_kink, np.where(point < -1e-9, -CLEARANCE, CLEARANCE), point)
    data = _data_following(likelihood, best.point, point)

    information, slopes = Information(likelihood, point), cell_slopes(likelihood, point)
    has_effect = (
        information.diagonal * np.minimum(fitter.upper - fitter.lower, 1e20) ** 2 > NO_EFFECT
    )
    is_free = has_effect & ~is_on_bound
    expected, is_degenerate = information.invert(is_free)
    basis, is_complete = expected, True
    if expected.rest.rank:
        is_reduced = expected.rest.widths > 0
        span = _span_of_curvature(information, slopes, is_reduced)
        is_complete = span is not None
        if span is not None:
            basis = _basis_for_curvature(information, data, is_free, is_reduced, span)

    relative, replaced = _second_derivatives(likelihood, data, point, basis).invert(_invert_or_one)
    return Curvature(
        observed=replace(relative.transformed(basis), rest=basis.rest),
        expected=expected,
        slopes=slopes,
        scale=scale,
        n_determined=expected.rank + int(np.sum(is_on_bound & has_effect)),
        is_on_bound=is_on_bound & has_effect,
        is_undetermined=is_degenerate | (is_fitted & ~has_effect),
        is_on_kink=is_on_kink,
        is_not_convex=replaced.transformed(basis).errors > NOTICEABLE * basis.errors,
        samples_on_floor=samples_on_floor,
        is_complete=is_complete,
    )


def rough_errors(likelihood: Likelihood, point: Array) -> Array:
    """Each parameter's error with all others held, or its declared range if that is smaller."""
    diagonal = Information(likelihood, point, least_count=HALF_EVENT).diagonal
    ranges = np.array([p.bounds[1] - p.bounds[0] for p in likelihood.model.parameters], float)
    if likelihood.poi is not None:
        ranges[likelihood.poi] = np.inf
    errors = np.minimum(np.where(diagonal > 1e-40, diagonal + 1e-300, 1.0) ** -0.5, ranges)
    return np.maximum(errors, 1e-20)


def _span_of_curvature(
    information: Information, slopes: CellSlopes, is_reduced: Array
) -> Array | None:
    """[direction, shared] All that couples the reduced parameters, or None if it is too much."""
    likelihood, shared = information.likelihood, information.layout.shared
    # The per-bin parameters that several bins share couple to the others by themselves.
    linked = sparse.diags_array(1.0 * (abs(slopes.by_links).sum(axis=0) > 0))
    rows = sparse.vstack([slopes.of_rates, slopes.by_shapes, linked], format="csr")
    rows = rows[abs(rows) @ is_reduced > 0]
    if rows.shape[0] > MOST_DIRECTIONS + MOST_DIRECTIONS_PER_BIN * likelihood.n_bins:
        return None
    return rows[:, shared].toarray()


def _basis_for_curvature(
    information: Information, data: Array, is_free: Array, is_reduced: Array, span: Array
) -> FactoredCovariance:
    """The inverse information, with the diagonal part of the curvature for the constraints'.

    Its `rest` is then that of the inverse curvature, and its `factor` covers all other directions.
    """
    penalties, shared = information.penalties.copy(), information.layout.shared
    columns = np.flatnonzero(is_reduced[shared])
    if is_worth_reducing(len(columns), len(span)):
        ratio = _diagonal_part(information, data, shared[columns], span[:, columns])
        # A parameter that does not bend upwards by itself cannot be left to the rest.
        is_weak = ratio < LEAST_CURVATURE
        span = np.vstack([span, columns[is_weak, None] == np.arange(len(shared))])
        penalties[shared[columns]] *= np.where(is_weak, 1, ratio)
    return information.invert(is_free, span=span, penalties=penalties)[0]


def _diagonal_part(information: Information, data: Array, reduced: Array, span: Array) -> Array:
    """That of the curvature, over the constraints'. It acts alone on steps orthogonal to `span`."""
    widths = information.penalties[reduced] ** -0.5
    basis = orthonormal(span * widths)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(reduced), N_PROBES))
    probes -= basis @ (basis.T @ probes)
    steps = np.zeros((N_PROBES, len(information.point)))
    steps[:, reduced] = probes.T * widths
    bends = _bends(information.likelihood, data, information.point, steps)[reduced]
    # A parameter that lies within the span is not probed, and any value serves for it.
    overlap = np.sum(probes * bends * widths[:, None], axis=1)
    return (overlap + 1e-9) / (np.sum(probes**2, axis=1) + 1e-9)


def _bends(likelihood: Likelihood, data: Array, point: Array, directions: Array) -> Array:
    """½ ∂²D × direction, as [parameter, direction]."""
    above, below = (likelihood.gradient(data, point + side * STEP * directions) for side in (1, -1))
    return (above - below).T / (4 * STEP)


def _second_derivatives(
    likelihood: Likelihood, data: Array, point: Array, basis: FactoredCovariance
) -> Arrow:
    """½ ∂²D along the directions of `basis`. One pair of gradients serves a row of every block."""
    layout = basis.layout
    shared = _bends(likelihood, data, point, basis.factor.T)
    local = _bends(likelihood, data, point, basis.local_directions)
    head, blocks = basis.factor.T @ shared, basis.roots.mT @ layout.gather(local)
    # A direction that `basis` lacks has zeros here. A one keeps it apart from the rest.
    head += np.diag(~basis.factor.any(axis=0))
    blocks += ~basis.roots.mT.any(axis=2, keepdims=True) * np.eye(blocks.shape[-1])
    cross = basis.roots.mT @ layout.gather(shared)
    steps = np.eye(len(layout.shared), len(head))
    return Arrow(layout, steps, (head + head.T) / 2, cross, (blocks + blocks.mT) / 2)


def _data_following(likelihood: Likelihood, point: Array, moved: Array) -> Array:
    """Data that have the same ratio to the yields at `moved` as the observed ones at `point`.

    With many events even a small move would otherwise leave residuals that bend the deviance.
    """
    before, after = likelihood.yields(np.array([point, moved]))
    data, is_positive = likelihood.observed.copy(), (before > 0) & (after > 0)
    data[: likelihood.n_bins][is_positive] *= after[is_positive] / before[is_positive]
    return data


def _invert_or_one(matrices: Array, _: Array) -> tuple[Array, Array]:
    """The inverse, with the expected curvature, 1, in directions that do not curve upwards."""
    values, vectors = np.linalg.eigh(matrices)
    is_bad = values[..., None, :] < LEAST_CURVATURE
    return vectors * np.where(is_bad, 1, values[..., None, :]) ** -0.5, vectors * is_bad
