"""Newton steps that land on the kink of a sample's floor, where many minima lie.

On the kink the floor's slope takes whatever value λ between 0 and 1 makes the gradient vanish. A
fit carries an estimate of it for each cell. The cell gets the curvature of the secant from where it
is to where the floor has that slope, so that one step takes it there, and the step then corrects λ.
This is the primal-dual method of Chan, Golub and Mulet (SIAM J. Sci. Comput. 20, 1964).
"""

import math
from typing import Any

from sheltie.engine.backend.jit import inlined, kernel
from sheltie.engine.backend.lanes import Lanes, Mask, any_lane, spread, where
from sheltie.engine.kernels.metric import NEGLIGIBLE, in_bin_space
from sheltie.engine.kernels.scratch import Metric, Search, State
from sheltie.engine.kernels.yields import shift_slope
from sheltie.engine.tables.layout import FLOOR_AND_RENORMALISE, NO_FLOOR, Tables

NOT_NEAR = -1.0  # the λ of a cell that no step has taken to its kink
NOTICEABLE_BEND = 0.05  # a curvature of D, across a cell's whole scale
EDGE = 1e-3  # a λ this near to 0 or 1 means that the cell has left the kink
SETTLED = 0.05  # a fit goes on while a step changes some λ by more


@inlined
def _unfloored(s: State, c: Any) -> Lanes:
    """The x from which `soft_floor` gave the cell's template."""
    return s.template[c] / math.sqrt(s.floor_slope[c])


@inlined
def _secant(t: Tables, s: State, search: Search, c: Any, softness: float) -> Lanes:
    """(f′(x) − λ)/(x − x̂) for the floor f, where f′(x̂) = λ. Without an estimate, it is f″(x)."""
    x, epsilon, root = _unfloored(s, c), softness * t.cell_scale[c], math.sqrt(s.floor_slope[c])
    aim = where(search.kink_slope[c] < 0.0, root, math.sqrt(abs(search.kink_slope[c])))
    above = aim * (1.0 - aim * aim) / (aim * x + epsilon * (1.0 - aim) + NEGLIGIBLE)
    return where(x < 0.0, (root + aim) * root * aim * (1 / epsilon), above)


@inlined
def _adjoint(t: Tables, s: State, piece: Any, c: Any) -> Lanes:
    """∂D/∂template, which in a renormalised sample also acts through the total."""
    adjoint, total = s.cell_adjoint[c] / s.floor_slope[c], 0.0
    if piece.floor != FLOOR_AND_RENORMALISE:
        return adjoint
    for other in range(piece.first_cell, piece.first_cell + piece.n_bins):
        total += s.template[other]
    return adjoint - s.rate_adjoint[piece.sample] / total


@inlined
def _is_near(t: Tables, s: State, search: Search, c: Any) -> Mask:
    return (search.kink_slope[c] >= 0.0) | (s.template[c] < t.floor_level[c])


@inlined
def _moves(t: Tables, morph: Any, c: Any) -> bool:
    """Whether `morph` is fitted, and shifts the cell `c`."""
    return morph.parameter < t.n_shared and morph.first_cell <= c < morph.first_cell + morph.n_cells


@kernel
def add_floor_curvature(t: Tables, s: State, search: Search, m: Metric, softness: float) -> int:
    """Give a spare row of J and w to each cell near its kink. Returns the rows now in use.

    Its J is ∂x/∂θ, and its w is ∂D/∂template × `_secant`. Follows the gradient.
    """
    n_bins, jacobian = len(t.exposure), m.rows if in_bin_space(t) else m.rows.T
    n_used, n_rows = spread(0.0), 0
    for piece in t.pieces:
        if piece.floor == NO_FLOOR or piece.first_morph == piece.morph_stop:
            continue
        for c in range(piece.first_cell, piece.first_cell + piece.n_bins):
            if not any_lane(_is_near(t, s, search, c)):
                continue
            weight = _adjoint(t, s, piece, c) * _secant(t, s, search, c, softness)
            is_bent = weight * t.cell_scale[c] ** 2 > NOTICEABLE_BEND
            for k in range(t.n_spare):
                takes_row = is_bent & (n_used == k)
                if not any_lane(takes_row):
                    continue
                if k == n_rows:
                    n_rows += 1
                    m.weight[n_bins + k] = 0.0
                    for p in range(t.n_shared):
                        jacobian[n_bins + k, p] = 0.0
                m.weight[n_bins + k] += where(takes_row, weight, 0.0)
                for morph in t.morphs[piece.first_morph : piece.morph_stop]:
                    if _moves(t, morph, c):
                        slope = shift_slope(t, s, morph, c - morph.first_cell)
                        jacobian[n_bins + k, morph.parameter] += where(takes_row, slope, 0.0)
            n_used += where(is_bent, 1.0, 0.0)
    # Past changes of the gradient across a kink would only spoil the secants.
    for age in range(len(search.inverse_overlap)):
        search.inverse_overlap[age] = where(n_used > 0.0, 0.0, search.inverse_overlap[age])
    return n_bins + n_rows


@kernel
def update_kink_slopes(
    t: Tables, s: State, search: Search, accepted: Mask, softness: float
) -> Mask:
    """λ = f′(x) + secant × Δx, for the step just proposed. Returns whether one has yet to settle.

    A cell whose last trial crossed the kink without an estimate starts from one half.
    """
    is_unsettled = spread(0.0) < 0.0
    for piece in t.pieces:
        if piece.floor == NO_FLOOR or piece.first_morph == piece.morph_stop:
            continue
        for c in range(piece.first_cell, piece.first_cell + piece.n_bins):
            if not any_lane(_is_near(t, s, search, c)):
                continue
            change = spread(0.0)
            for morph in t.morphs[piece.first_morph : piece.morph_stop]:
                if _moves(t, morph, c):
                    slope = shift_slope(t, s, morph, c - morph.first_cell)
                    change -= slope * search.proposal[morph.parameter]
            old, x = search.kink_slope[c], _unfloored(s, c)
            slope = s.floor_slope[c] + _secant(t, s, search, c, softness) * change
            is_convex = (_adjoint(t, s, piece, c) > 0.0) & _is_near(t, s, search, c)
            stays = (slope > EDGE) & (slope < 1.0 - EDGE)
            crosses = x * (x + change) < 0.0
            new = where(stays, slope, where(crosses & (old < 0.0), 0.5, NOT_NEAR))
            overshot = (x < 0.0) & (old < 0.0) & ~accepted
            new = where(is_convex, where(accepted, new, where(overshot, 0.5, old)), NOT_NEAR)
            search.kink_slope[c] = new
            was = where(old < 0.0, s.floor_slope[c], old)
            is_unsettled = is_unsettled | (is_convex & (abs(slope - was) > SETTLED))
    return is_unsettled
