"""The expected (Fisher) information: Σ (∂ν/∂θ)(∂ν/∂θ)ᵀ/ν over the bins, plus the constraints'."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sheltie.engine import Likelihood
from sheltie.inference.fit.covariance import Arrow, FactoredCovariance, Layout
from sheltie.inference.fit.floors import above_floors
from sheltie.inference.fit.subspace import FLAT, Subspace
from sheltie.model import Array

DEGENERATE = 1e-6  # a parameter's part in the flat directions; rounding leaves less


class Information:
    """What `likelihood` expects to learn at `point`, kept apart by bins and constraints.

    `least_count` is added to each mean, so that an empty bin's information is finite.
    """

    def __init__(self, likelihood: Likelihood, point: Array, least_count: float = 1e-12) -> None:
        self.likelihood, self.point = above_floors(likelihood, point), point
        weights, n_bins = self.likelihood.column_information(point, least_count), likelihood.n_bins
        # A fit that rests on a bin's floor ends a hair to either side of it, and must get the same
        # information on both. Only a bin further below is really flat.
        is_flat = self.likelihood.yields(point) < -(least_count**0.5)
        self.weights = np.where(is_flat, 0, weights[:n_bins])
        self.penalties = np.bincount(likelihood.constrained, weights[n_bins:], len(point)) * 1.0

    @cached_property
    def rows(self) -> Array:
        """[bin, fitted parameter] ∂ν/∂θ / √ν, whose outer product is the bin's information."""
        jacobian = self.likelihood.jacobian(self.point)[:, self.likelihood.fitted]
        return jacobian * np.sqrt(self.weights[:, None])

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.likelihood)

    @cached_property
    def compact_rows(self) -> tuple[Array, Array]:
        """`rows` without its zeros: [bin, shared], and each local one's own as [block, slot]."""
        t, root = self.likelihood.tables, np.sqrt(self.weights)
        shared, own = self.likelihood.slopes(self.point)
        local = np.zeros(len(self.point))
        local[t.model_index[t.n_shared : t.n_fitted]] = own * root[t.local_bins]
        return shared * root[:, None], self.layout.gather(local)

    @cached_property
    def diagonal(self) -> Array:
        """[parameter] The information on each fitted one, with all others held."""
        (shared, local), layout = self.compact_rows, self.layout
        return layout.scatter(
            local**2 + layout.gather(self.penalties),
            np.einsum("bp,bp->p", shared, shared) + self.penalties[layout.shared],
        )

    def invert(
        self, is_free: Array, *, span: Array | None = None, penalties: Array | None = None
    ) -> tuple[FactoredCovariance, Array]:
        """The covariance of the parameters that are free, and which of them are degenerate.

        It is the pseudo-inverse, which gives the right errors for all that is determined. Its
        `factor` covers at least the directions in `span`, [direction, shared]. Other `penalties`
        may stand in for the constraints'.
        """
        layout, (shared, local) = self.layout, self.compact_rows
        penalties = (self.penalties if penalties is None else penalties) * is_free
        subspace = Subspace.of(layout, is_free, penalties, self.diagonal, shared, span)
        directions = subspace.directions
        shared, local = shared @ directions, (local * layout.gather(is_free))[..., None]
        inverse, flat = Arrow(
            layout,
            directions,
            shared.T @ shared + (directions.T * penalties[layout.shared]) @ directions,
            local * shared[layout.bins, None],
            local * local.mT + layout.gather(penalties)[..., None] * np.eye(local.shape[1]),
        ).invert(_invert_where_possible)
        flatness = np.hypot(flat.errors, np.sqrt(subspace.unmeasured.variances))
        is_degenerate = is_free & (flatness * np.sqrt(self.diagonal) > DEGENERATE)
        return replace(inverse, rest=subspace.constrained), is_degenerate


def _invert_where_possible(matrices: Array, diagonal: Array) -> tuple[Array, Array]:
    unit = np.where(diagonal > 0, diagonal + 1e-300, np.inf)[..., None] ** -0.5
    # The flat directions come last, where a block has its empty slots.
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(matrices * unit * unit.mT))
    is_flat = values[..., None, :] < FLAT
    widths = np.maximum(values, FLAT)[..., None, :] ** -0.5
    return unit * vectors * widths * ~is_flat, unit * vectors * is_flat
