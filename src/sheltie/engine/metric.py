"""Solving H x = g for H = diag(d) + Jᵀ diag(w) J, in time linear in the per-bin parameters.

A local parameter with slope j only widens its bin: 1/w becomes 1/w + j²/d. What remains is
factorised in the smaller of two spaces:

    parameters:  d + Jᵀ w J             bins, by the Woodbury identity:  1/w + J Jᵀ/d

These kernels work alike on a `Metric` of `Lanes` and on one of plain numbers.
"""

import math

from sheltie.engine.elementary import dot
from sheltie.engine.jit import inlined, kernel
from sheltie.engine.scratch import Metric
from sheltie.engine.tables import Tables
from sheltie.model import Array

# d gains this share of Jᵀ w J, which keeps 1/d finite for a parameter without constraint.
RIDGE = 1e-10
NEGLIGIBLE = 1e-100
RIGID = 1e100  # the d of a parameter that must not move


@inlined
def in_bin_space(t: Tables) -> bool:
    return len(t.exposure) <= t.n_shared


@kernel
def factorise(t: Tables, m: Metric) -> None:
    """Fill the inverses and the Cholesky factor from J, d and w."""
    n_bins, jacobian = len(t.exposure), m.rows if in_bin_space(t) else m.rows.T
    for b in range(n_bins):
        m.inverse_weight[b] = 1.0 / (m.weight[b] + NEGLIGIBLE)
    for k in range(len(m.local)):
        b, p, square = t.links[k].bin, t.n_shared + k, m.local[k] * m.local[k]
        m.inverse_diagonal[p] = 1.0 / (m.diagonal[p] + RIDGE * m.weight[b] * square + NEGLIGIBLE)
        m.inverse_weight[b] += square * m.inverse_diagonal[p]
    for k in range(len(m.local)):
        m.weight[t.links[k].bin] = 1.0 / m.inverse_weight[t.links[k].bin]
    for p in range(t.n_shared):
        information = 0.0
        for b in range(n_bins):
            information += m.weight[b] * jacobian[b, p] * jacobian[b, p]
        m.diagonal[p] += RIDGE * information + NEGLIGIBLE
        m.inverse_diagonal[p] = 1.0 / m.diagonal[p]

    outer = m.inverse_weight if in_bin_space(t) else m.diagonal
    inner = m.inverse_diagonal if in_bin_space(t) else m.weight
    n_rows, n_columns = m.rows.shape
    for i in range(n_rows):
        for k in range(n_columns):
            m.weighted_row[k] = m.rows[i, k] * inner[k]
        for j in range(i + 1):
            rest = dot(m.weighted_row, m.rows[j], n_columns) - dot(m.cholesky[i], m.cholesky[j], j)
            if j < i:
                m.cholesky[i, j] = rest * m.cholesky[j, j]
            else:
                m.cholesky[i, i] = 1.0 / math.sqrt(outer[i] + max(rest, 0.0))


@inlined
def _solve_cholesky(cholesky: Array, x: Array) -> None:
    n = len(cholesky)
    for i in range(n):
        x[i] = (x[i] - dot(cholesky[i], x, i)) * cholesky[i, i]
    for done in range(n):
        i = n - 1 - done
        x[i] = solved = x[i] * cholesky[i, i]
        for j in range(i):
            x[j] -= cholesky[i, j] * solved


@inlined
def _add_rows(rows: Array, amounts: Array, sign: float, total: Array) -> None:
    """total += sign × rowsᵀ amounts."""
    for i in range(len(rows)):
        amount = sign * amounts[i]
        for k in range(rows.shape[1]):
            total[k] += rows[i, k] * amount


@kernel
def solve(t: Tables, m: Metric, x: Array, per_bin: Array, per_parameter: Array) -> None:
    """Replace g by H⁻¹g in `x`. With f = w J x, the rows of H x = g read d x = g − Jᵀ f."""
    n_bins, n_shared, n_local = len(t.exposure), t.n_shared, len(m.local)
    if not (n_local or in_bin_space(t)):
        _solve_cholesky(m.cholesky, x)
        return
    for b in range(n_bins):
        per_bin[b] = 0.0
    for k in range(n_local):
        per_bin[t.links[k].bin] += m.local[k] * m.inverse_diagonal[n_shared + k] * x[n_shared + k]

    if in_bin_space(t):
        for p in range(n_shared):
            per_parameter[p] = x[p] * m.inverse_diagonal[p]
        for b in range(n_bins):
            per_bin[b] += dot(m.rows[b], per_parameter, n_shared)
        _solve_cholesky(m.cholesky, per_bin)
        _add_rows(m.rows, per_bin, -1.0, x)
        for p in range(n_shared):
            x[p] *= m.inverse_diagonal[p]
    else:
        for p in range(n_shared):
            coupling = 0.0
            for b in range(n_bins):
                coupling += m.rows[p, b] * m.weight[b] * per_bin[b]
            x[p] -= coupling
        _solve_cholesky(m.cholesky, x)
        _add_rows(m.rows, x, 1.0, per_bin)
        for b in range(n_bins):
            per_bin[b] *= m.weight[b]

    for k in range(n_local):
        p = n_shared + k
        x[p] = (x[p] - m.local[k] * per_bin[t.links[k].bin]) * m.inverse_diagonal[p]
