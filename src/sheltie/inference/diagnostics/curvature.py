"""The covariance at a best fit: from the expected information, and from the curvature.

The information, JᵀJ/ν plus the constraints, is analytic. The curvature ½ ∂²D/∂θ∂θ comes from
differences of the analytic gradient along the directions in which the information is the unit
matrix. So every step is the same small part of a standard deviation, whatever the parameters'
scales and however strongly they are correlated.
"""

import copy
from dataclasses import dataclass

import numpy as np

from sheltie.engine import Likelihood
from sheltie.engine.tables import KINK_WIDTH
from sheltie.inference.diagnostics.best_fit import BestFit, floored_bins
from sheltie.inference.diagnostics.covariance import Arrow, FactoredCovariance, Layout
from sheltie.model import Array

STEP = 1e-5  # standard deviations; a parameter this near to a bound is on it
FLAT = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal, that counts as zero
LEAST_CURVATURE = 1e-4  # as a share of the expected one
CLEARANCE = 3 * KINK_WIDTH  # this near to a kink, derivatives are taken beside it
NO_EFFECT = 1e-8  # the change of D over a parameter's whole range


@dataclass(frozen=True, eq=False)
class Curvature:
    """Both covariances, and for each parameter whatever limits their meaning."""

    observed: FactoredCovariance
    expected: FactoredCovariance
    scale: Array  # the rough error of each parameter with all others held
    n_determined: int  # how many combinations of parameters the data and constraints determine
    is_on_bound: Array  # held there in both covariances
    is_undetermined: Array  # without effect, or degenerate with others
    is_on_kink: Array  # its curvature is that on one side
    is_not_convex: Array  # in part, the information stands in for its curvature

    @property
    def has_error(self) -> Array:
        return (self.observed.errors > 0) & ~self.is_undetermined


def curvature_at(best: BestFit) -> Curvature:
    """The covariances at `best`. Empty bins whose yield is floored at zero are left out."""
    likelihood, point, fitter = _without_floored_bins(best), best.point, best.fitter
    layout = Layout.of(likelihood)
    is_fitted = np.isin(np.arange(len(point)), likelihood.fitted)
    scale = rough_errors(best.likelihood, point)
    is_on_bound = is_fitted & (
        np.minimum(point - fitter.lower, fitter.upper - point) <= STEP * scale
    )

    has_kink = likelihood.tables.parameters["has_kink"][likelihood.position] > 0
    is_on_kink = has_kink & is_fitted & ~is_on_bound & (np.abs(point) < CLEARANCE)
    point = np.where(is_on_kink, np.where(point < -1e-9, -CLEARANCE, CLEARANCE), point)
    data = _data_following(likelihood, best.point, point)

    information = _information(likelihood, layout, point, least_count=1e-12)
    has_effect = (
        information.diagonal * np.minimum(fitter.upper - fitter.lower, 1e20) ** 2 > NO_EFFECT
    )
    is_free = has_effect & ~is_on_bound
    expected, flat = information.restricted(is_free).invert(_invert_where_possible)
    is_degenerate = is_free & (flat.errors * np.sqrt(information.diagonal) > 1e-6)

    relative, replaced = _second_derivatives(likelihood, data, point, expected).invert(
        _invert_or_one
    )
    n_directions = expected.factor.any(axis=0).sum() + expected.roots.any(axis=1).sum()
    return Curvature(
        observed=relative.transformed(expected),
        expected=expected,
        scale=scale,
        n_determined=int(n_directions + np.sum(is_on_bound & has_effect)),
        is_on_bound=is_on_bound & has_effect,
        is_undetermined=is_degenerate | (is_fitted & ~has_effect),
        is_on_kink=is_on_kink,
        is_not_convex=replaced.transformed(expected).errors > 0.1 * expected.errors,
    )


def rough_errors(likelihood: Likelihood, point: Array) -> Array:
    """Each parameter's error with all others held, or its declared range if that is smaller."""
    diagonal = _information(likelihood, Layout.of(likelihood), point, least_count=0.5).diagonal
    ranges = np.array([p.bounds[1] - p.bounds[0] for p in likelihood.model.parameters], float)
    if likelihood.poi is not None:
        ranges[likelihood.poi] = np.inf
    errors = np.minimum(np.where(diagonal > 1e-40, diagonal + 1e-300, 1.0) ** -0.5, ranges)
    return np.maximum(errors, 1e-20)


def _without_floored_bins(best: BestFit) -> Likelihood:
    """The floor is a kink, whose curvature is zero or infinite and says nothing about errors."""
    likelihood, tables = copy.copy(best.likelihood), best.likelihood.tables
    exposure = np.where(floored_bins(likelihood, best.point), 0.0, tables.exposure)
    likelihood.tables = tables._replace(exposure=exposure)
    return likelihood


def _information(likelihood: Likelihood, layout: Layout, point: Array, least_count: float) -> Arrow:
    """`Likelihood.information` as an arrow."""
    t, n_bins, slopes = likelihood.tables, likelihood.n_bins, likelihood.linearised(point)
    shared = (slopes.rows if len(slopes.weight) <= t.n_shared else slopes.rows.T)[:n_bins]
    local, penalties = np.zeros((2, len(point)))
    local[t.model_index[t.n_shared : t.n_fitted]] = slopes.local
    local = layout.gather(local)
    weights = likelihood.column_information(point, least_count)
    penalties[likelihood.constrained] = weights[n_bins:]
    weighted = (local * weights[layout.bins, None])[..., None]
    return Arrow(
        layout,
        (shared.T * weights[:n_bins]) @ shared + np.diag(penalties[layout.shared]),
        weighted * shared[layout.bins, None],
        weighted * local[:, None] + layout.gather(penalties)[..., None] * np.eye(local.shape[1]),
    )


def _second_derivatives(
    likelihood: Likelihood, data: Array, point: Array, basis: FactoredCovariance
) -> Arrow:
    """½ ∂²D along the directions of `basis`. One pair of gradients serves a row of every block."""
    layout = basis.layout

    def bends(directions: Array) -> Array:
        """½ ∂²D × direction, as [parameter, direction]."""
        above, below = (
            likelihood.gradient(data, point + side * STEP * directions) for side in (1, -1)
        )
        return (above - below).T / (4 * STEP)

    shared, local = bends(basis.factor.T), bends(basis.local_directions)
    head, blocks = basis.factor.T @ shared, basis.roots.mT @ layout.gather(local)
    # A direction that `basis` lacks has zeros here. A one keeps it apart from the rest.
    head += np.diag(~basis.factor.any(axis=0))
    blocks += ~basis.roots.mT.any(axis=2, keepdims=True) * np.eye(blocks.shape[-1])
    cross = basis.roots.mT @ layout.gather(shared)
    return Arrow(layout, (head + head.T) / 2, cross, (blocks + blocks.mT) / 2)


def _data_following(likelihood: Likelihood, point: Array, moved: Array) -> Array:
    """Data that have the same ratio to the yields at `moved` as the observed ones at `point`.

    With many events even a small move would otherwise leave residuals that bend the deviance.
    """
    before, after = likelihood.yields(np.array([point, moved]))
    data, is_positive = likelihood.observed.copy(), (before > 0) & (after > 0)
    data[: likelihood.n_bins][is_positive] *= after[is_positive] / before[is_positive]
    return data


def _invert_where_possible(matrices: Array, diagonal: Array) -> tuple[Array, Array]:
    """The pseudo-inverse, which gives the right errors for all that is determined."""
    unit = np.where(diagonal > 0, diagonal + 1e-300, np.inf)[..., None] ** -0.5
    # The flat directions come last, where a block has its empty slots.
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(matrices * unit * unit.mT))
    is_flat = values[..., None, :] < FLAT
    widths = np.maximum(values, FLAT)[..., None, :] ** -0.5
    return unit * vectors * widths * ~is_flat, unit * vectors * is_flat


def _invert_or_one(matrices: Array, _: Array) -> tuple[Array, Array]:
    """The inverse, with the expected curvature, 1, in directions that do not curve upwards."""
    values, vectors = np.linalg.eigh(matrices)
    is_bad = values[..., None, :] < LEAST_CURVATURE
    return vectors * np.where(is_bad, 1, values[..., None, :]) ** -0.5, vectors * is_bad
