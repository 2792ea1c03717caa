"""Solving H x = g for H = diag(d) + Jᵀ diag(w) J, in time linear in the per-bin parameters.

A local parameter with slope j only widens its bin: 1/w becomes 1/w + j²/d. What remains is
factorised in the smaller of two spaces:

    parameters:  d + Jᵀ w J             bins, by the Woodbury identity:  1/w + J Jᵀ/d

These kernels work alike on a `Metric` of `Lanes` and on one of plain numbers.
"""

import math

from sheltie.engine.backend.elementary import dot
from sheltie.engine.backend.jit import inlined, kernel
from sheltie.engine.kernels.scratch import Metric
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array

# d gains this share of Jᵀ w J, which keeps 1/d finite for a parameter without constraint.
RIDGE = 1e-10
NEGLIGIBLE = 1e-100  # keeps 1/0 finite
STRETCH_BYTES = 2048  # of each row; those of twenty rows fit into the first-level cache
RIGID = 1e100  # the d of a parameter that must not move


@inlined
def in_bin_space(t: Tables) -> bool:
    return len(t.exposure) + t.n_spare <= t.n_shared


@inlined
def _shape(t: Tables, n_bins: int) -> tuple[int, int]:
    """How much of `Metric.rows` is in use."""
    return (n_bins, t.n_shared) if in_bin_space(t) else (t.n_shared, n_bins)


@inlined
def _fill_gram(rows: Array, n_rows: int, n_columns: int, weight: Array, gram: Array) -> None:
    """gram[i, j] = Σ_k rows[i, k] weight[k] rows[j, k] for j ≤ i.

    It goes by tiles of 2 × 3 entries and by stretches of columns, so that each load serves several
    products and stays in the cache. Tiles that overhang the last row repeat it.
    """
    last, stretch = n_rows - 1, STRETCH_BYTES // rows.itemsize
    for i in range(n_rows):
        for j in range(n_rows):
            gram[i, j] = 0.0
    for first in range(0, n_columns, stretch):
        for i in range(0, n_rows, 2):
            i1 = min(i + 1, last)
            for j in range(0, i1 + 1, 3):
                j1, j2 = min(j + 1, last), min(j + 2, last)
                a0, a1, a2 = gram[i, j], gram[i, j1], gram[i, j2]
                b0, b1, b2 = gram[i1, j], gram[i1, j1], gram[i1, j2]
                for k in range(first, min(first + stretch, n_columns)):
                    a, b = rows[i, k] * weight[k], rows[i1, k] * weight[k]
                    x, y, z = rows[j, k], rows[j1, k], rows[j2, k]
                    a0, a1, a2 = a0 + a * x, a1 + a * y, a2 + a * z
                    b0, b1, b2 = b0 + b * x, b1 + b * y, b2 + b * z
                gram[i, j], gram[i, j1], gram[i, j2] = a0, a1, a2
                gram[i1, j], gram[i1, j1], gram[i1, j2] = b0, b1, b2


@kernel
def factorise(t: Tables, m: Metric, n_bins: int) -> None:
    """Fill the inverses and the Cholesky factor from J, d and w. Spare rows count as bins."""
    jacobian, (n_rows, n_columns) = m.rows if in_bin_space(t) else m.rows.T, _shape(t, n_bins)
    for b in range(n_bins):
        m.inverse_weight[b] = 1.0 / (m.weight[b] + NEGLIGIBLE)
    for k in range(len(m.local)):
        b, p, square = t.local_bins[k], t.n_shared + k, m.local[k] * m.local[k]
        m.inverse_diagonal[p] = 1.0 / (m.diagonal[p] + RIDGE * m.weight[b] * square + NEGLIGIBLE)
        m.inverse_weight[b] += square * m.inverse_diagonal[p]
    for k in range(len(m.local)):
        m.weight[t.local_bins[k]] = 1.0 / m.inverse_weight[t.local_bins[k]]
    for p in range(t.n_shared):
        information = 0.0
        for b in range(n_bins):
            information += m.weight[b] * jacobian[b, p] * jacobian[b, p]
        m.diagonal[p] += RIDGE * information + NEGLIGIBLE
        m.inverse_diagonal[p] = 1.0 / m.diagonal[p]

    outer = m.inverse_weight if in_bin_space(t) else m.diagonal
    inner = m.inverse_diagonal if in_bin_space(t) else m.weight
    _fill_gram(m.rows, n_rows, n_columns, inner, m.cholesky)
    for i in range(n_rows):
        for j in range(i + 1):
            rest = m.cholesky[i, j] - dot(m.cholesky[i], m.cholesky[j], j)
            if j < i:
                m.cholesky[i, j] = rest * m.cholesky[j, j]
            else:
                m.cholesky[i, i] = 1.0 / math.sqrt(outer[i] + max(rest, 0.0))


@inlined
def _solve_cholesky(cholesky: Array, n: int, x: Array) -> None:
    for i in range(n):
        x[i] = (x[i] - dot(cholesky[i], x, i)) * cholesky[i, i]
    for done in range(n):
        i = n - 1 - done
        x[i] = solved = x[i] * cholesky[i, i]
        for j in range(i):
            x[j] -= cholesky[i, j] * solved


@inlined
def _add_rows(
    rows: Array,
    n_regular: int,
    n_rows: int,
    n_columns: int,
    amounts: Array,
    sign: float,
    total: Array,
) -> None:
    """total += sign × rowsᵀ amounts, four of the regular rows at a time while they last.

    Spare rows go singly, so that those of one lane do not change the rounding in another.
    """
    for i in range(0, n_regular - 3, 4):
        a, b, c, d = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
        for k in range(n_columns):
            total[k] += sign * (
                rows[i, k] * a + rows[i + 1, k] * b + rows[i + 2, k] * c + rows[i + 3, k] * d
            )
    for i in range(n_regular & ~3, n_rows):
        amount = sign * amounts[i]
        for k in range(n_columns):
            total[k] += rows[i, k] * amount


@inlined
def add_linear_change(t: Tables, m: Metric, x: Array, per_bin: Array) -> None:
    """per_bin += J x."""
    n_bins = len(t.exposure)
    if in_bin_space(t):
        for b in range(n_bins):
            per_bin[b] += dot(m.rows[b], x, t.n_shared)
    else:
        _add_rows(m.rows, t.n_shared, t.n_shared, n_bins, x, 1.0, per_bin)
    for k in range(len(m.local)):
        per_bin[t.local_bins[k]] += m.local[k] * x[t.n_shared + k]


@kernel
def solve(
    t: Tables,
    m: Metric,
    n_bins: int,
    x: Array,
    n: int,
    per_bin: Array,
    weighted: Array,
    n_given: int,
) -> None:
    """Replace g by H⁻¹(g − Jᵀ w e) in the first `n` of `x`, after which g is zero.

    e is the first `n_given` of `per_bin`. With f = w (J x + e), the rows read d x = g − Jᵀ f.
    """
    n_shared, n_local = t.n_shared, n - t.n_shared
    if not (n_local or n_given or in_bin_space(t)):
        _solve_cholesky(m.cholesky, n_shared, x)
        return
    for b in range(n_given, n_bins):
        per_bin[b] = 0.0
    for k in range(n_local):
        per_bin[t.local_bins[k]] += m.local[k] * m.inverse_diagonal[n_shared + k] * x[n_shared + k]

    if in_bin_space(t):
        for p in range(n_shared):
            weighted[p] = x[p] * m.inverse_diagonal[p]
        for b in range(n_bins):
            per_bin[b] += dot(m.rows[b], weighted, n_shared)
        _solve_cholesky(m.cholesky, n_bins, per_bin)
        _add_rows(m.rows, len(t.exposure), n_bins, n_shared, per_bin, -1.0, x)
        for p in range(n_shared):
            x[p] *= m.inverse_diagonal[p]
    else:
        for b in range(n_bins):
            weighted[b] = m.weight[b] * per_bin[b]
        for p in range(n_shared):
            x[p] -= dot(m.rows[p], weighted, len(t.exposure))
        _solve_cholesky(m.cholesky, n_shared, x)
        _add_rows(m.rows, n_shared, n_shared, n_bins, x, 1.0, per_bin)
        for b in range(n_bins):
            per_bin[b] *= m.weight[b]

    for k in range(n_local):
        p = n_shared + k
        x[p] = (x[p] - m.local[k] * per_bin[t.local_bins[k]]) * m.inverse_diagonal[p]
