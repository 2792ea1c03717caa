"""Covariance matrices in a form whose size is linear in the number of per-bin parameters.

A parameter that acts on one bin only is *local*. It meets the other local parameters of its bin,
and the *shared* parameters, so a matrix of second derivatives is an arrowhead matrix, or `Arrow`:

    M = [[A, Bᵀ], [B, D]]      D block diagonal, with one block for each bin

Its inverse is W Wᵀ + D⁻¹, with W = [1; −D⁻¹B] S^(−1/2) and the Schur complement S = A − BᵀD⁻¹B.
Where the shared parameters far outnumber the bins, A covers only a `Subspace` of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from sheltie.engine import Likelihood
from sheltie.model import Array

# For symmetric matrices [..., n, n], roots R with R Rᵀ as their inverse; and the directions, as
# columns, in which they could not be inverted. Its second argument is the scale of the diagonal.
type Inverter = Callable[[Array, Array], tuple[Array, Array]]


class Layout(NamedTuple):
    """Where the fitted parameters stand in an arrow."""

    n_parameters: int
    shared: Array  # [shared] parameter
    slots: Array  # [block, slot] parameter, or −1 where a block has fewer than the largest
    bins: Array  # [block]

    @classmethod
    def of(cls, likelihood: Likelihood) -> Layout:
        t = likelihood.tables
        fitted = t.model_index[: t.n_fitted].astype(int)
        own_bins = t.local_bins.astype(int)
        order = np.argsort(own_bins, kind="stable")
        bins, firsts, block = np.unique(own_bins[order], return_index=True, return_inverse=True)
        slot = np.arange(len(order)) - firsts[block]
        slots = np.full((len(bins), slot.max(initial=-1) + 1), -1)
        slots[block, slot] = fitted[t.n_shared :][order]
        return cls(len(likelihood.nominal), fitted[: t.n_shared], slots, bins)

    def gather(self, values: Array) -> Array:
        """[parameter, ...] as [block, slot, ...], with zeros in the empty slots."""
        gathered = values[self.slots]
        gathered[self.slots < 0] = 0
        return gathered

    def scatter(self, local: Array, shared: Array | float = 0.0) -> Array:
        """[block, slot, ...] and [shared, ...] as [parameter, ...]."""
        values = np.zeros((self.n_parameters + 1, *local.shape[2:]))
        values[self.slots], values[self.shared] = local, shared
        return values[:-1]


class Rest(NamedTuple):
    """The matrix diag(`widths`²) − `removed` `removed`ᵀ: independence, outside some directions."""

    widths: Array  # [parameter]
    removed: Array  # [parameter, direction]

    @classmethod
    def none(cls, n_parameters: int) -> Rest:
        return cls(np.zeros(n_parameters), np.zeros((n_parameters, 0)))

    @property
    def variances(self) -> Array:
        return np.maximum(self.widths**2 - np.einsum("pd,pd->p", self.removed, self.removed), 0)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.widths)) - self.removed.shape[1]


@dataclass(frozen=True, eq=False)
class FactoredCovariance:
    """The matrix `factor` `factor`ᵀ, plus `roots` `roots`ᵀ in each block, plus the `rest`."""

    layout: Layout
    factor: Array  # [parameter, direction]
    roots: Array  # [block, slot, direction]
    rest: Rest  # of the shared parameters

    @classmethod
    def diagonal(cls, layout: Layout, widths: Array) -> FactoredCovariance:
        """Independent parameters with the given standard deviations."""
        rest = Rest.none(layout.n_parameters)
        rest.widths[layout.shared] = widths[layout.shared]
        roots = layout.gather(widths)[..., None] * np.eye(layout.slots.shape[1])
        return cls(layout, np.zeros((layout.n_parameters, 0)), roots, rest)

    @cached_property
    def errors(self) -> Array:
        """The square root of the diagonal."""
        local = self.layout.scatter(np.sum(self.roots**2, axis=-1))
        shared = np.einsum("pd,pd->p", self.factor, self.factor)
        return np.sqrt(shared + local + self.rest.variances)

    @property
    def rank(self) -> int:
        """The number of independent directions."""
        return int(self.factor.any(axis=0).sum() + self.roots.any(axis=1).sum()) + self.rest.rank

    @property
    def sparse_roots(self) -> csc_array:
        """[parameter, direction] The `roots` of all blocks, each direction in its own column."""
        block, slot, direction = np.nonzero(self.roots * (self.layout.slots >= 0)[..., None])
        places = self.layout.slots[block, slot], block * self.roots.shape[2] + direction
        shape = self.layout.n_parameters, self.layout.slots.size
        return csc_array((self.roots[block, slot, direction], places), shape)

    @property
    def local_directions(self) -> Array:
        """[direction, parameter] Each row holds one independent direction of every block."""
        return self.layout.scatter(self.roots).T

    def rows(self, indices: Array, columns: Array | slice = slice(None)) -> Array:
        """The matrix [`indices`, `columns`]."""
        widths, removed = self.rest
        rows = self.factor[indices] @ self.factor[columns].T - removed[indices] @ removed[columns].T
        rows += (indices[:, None] == np.arange(len(widths))[columns]) * widths[columns] ** 2
        slots, directions = self.layout.slots, self.local_directions
        block = self.layout.scatter(np.ones(slots.shape) * np.arange(len(slots))[:, None])
        is_same_block = block[indices, None] == block[columns]
        return rows + is_same_block * (directions[:, indices].T @ directions[:, columns])

    def transformed(self, basis: FactoredCovariance) -> FactoredCovariance:
        """The covariance of the parameters, if this is one of steps along `basis`'s directions."""
        layout = self.layout
        local = layout.scatter(basis.roots @ layout.gather(self.factor))
        factor = basis.factor @ self.factor[layout.shared[: basis.factor.shape[1]]] + local
        return replace(self, factor=factor, roots=basis.roots @ self.roots)


class Arrow(NamedTuple):
    """A symmetric matrix over the fitted parameters."""

    layout: Layout
    directions: Array  # [shared, direction] the combinations of shared parameters in A and B
    head: Array  # A: [direction, direction]
    cross: Array  # B: [block, slot, direction]
    blocks: Array  # D: [block, slot, slot]

    def invert(self, inverter: Inverter) -> tuple[FactoredCovariance, FactoredCovariance]:
        """The inverse, and in the same form the directions in which there is none."""
        layout = self.layout
        roots, bad_roots = inverter(self.blocks, self.blocks.diagonal(0, 1, 2))
        whitened = roots.mT @ self.cross
        rows = whitened.reshape(layout.slots.size, len(self.head))
        root, bad_root = inverter(self.head - rows.T @ rows, self.head.diagonal())
        response = layout.scatter(-roots @ whitened, self.directions)
        bad_root, none = bad_root[:, bad_root.any(axis=0)], Rest.none(layout.n_parameters)
        return (
            FactoredCovariance(layout, response @ root, roots, none),
            FactoredCovariance(layout, response @ bad_root, bad_roots, none),
        )
