"""The few combinations of many shared parameters that a few bins can measure.

In units of their constraints' widths, the information is the unit matrix in every direction that
is orthogonal to the slopes of all bins. Only the other directions, no more than there are bins,
need a dense matrix. The same holds for free parameters, with zero in place of the unit matrix.
"""

from typing import NamedTuple

import numpy as np

from sheltie.inference.fit.covariance import Layout, Rest
from sheltie.model import Array

FLAT = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal, that counts as zero
MOST_DENSE = 500  # this many parameters are cheap enough as they are
LEAST_GAIN = 1.5  # parameters for each direction; with fewer, finding those saves nothing


class Subspace(NamedTuple):
    """The `directions` [shared, direction] that matter, and what lies outside them."""

    directions: Array
    constrained: Rest  # known from the constraints alone
    unmeasured: Rest  # not known at all; its widths only set a scale

    @classmethod
    def of(
        cls,
        layout: Layout,
        is_free: Array,
        penalties: Array,
        diagonal: Array,
        rows: Array,
        span: Array | None,
    ) -> Subspace:
        """For the information diag(`penalties`) + `rows`ᵀ `rows`, whose `diagonal` is given.

        Among the constrained parameters it covers `span` instead of `rows`, if that is given.
        """
        shared, rests = layout.shared, []
        is_dense = is_free[shared]
        for is_member, precision, slopes, basis_of in (
            (penalties > 0, penalties, rows if span is None else span, orthonormal),
            (penalties == 0, diagonal, rows, _measured),
        ):
            members = is_dense & (is_member & (precision > 0))[shared]
            rest = Rest.none(layout.n_parameters)
            if is_worth_reducing(int(members.sum()), len(slopes)):
                indices = shared[members]
                rest.widths[indices] = precision[indices] ** -0.5
                basis = basis_of(slopes[:, members] * rest.widths[indices])
                rest = rest._replace(removed=np.zeros((layout.n_parameters, basis.shape[1])))
                rest.removed[indices] = rest.widths[indices, None] * basis
                is_dense &= ~members
            rests.append(rest)
        own = np.zeros((len(shared), is_dense.sum()))
        own[is_dense, range(own.shape[1])] = 1
        return cls(np.hstack([own, *(rest.removed[shared] for rest in rests)]), *rests)


def is_worth_reducing(n_parameters: int, n_directions: int) -> bool:
    return n_parameters > max(MOST_DENSE, LEAST_GAIN * n_directions)


def orthonormal(rows: Array) -> Array:
    """Orthonormal columns whose span contains all `rows`, however small or nearly parallel."""
    return np.linalg.qr(rows[rows.any(axis=1)].T)[0]


def _measured(rows: Array) -> Array:
    """Orthonormal columns for the directions in which `rows`ᵀ `rows` is not flat."""
    vectors, values, _ = np.linalg.svd(rows.T, full_matrices=False)
    return vectors[:, values**2 > FLAT]
