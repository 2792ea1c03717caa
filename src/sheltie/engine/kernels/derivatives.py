"""Derivatives by the chain rule, from the partial ones that `compute_yields` leaves behind."""

from typing import Any

from sheltie.engine.backend.jit import inlined, kernel
from sheltie.engine.backend.lanes import where
from sheltie.engine.kernels.curves import code4_polynomial
from sheltie.engine.kernels.metric import in_bin_space
from sheltie.engine.kernels.scratch import Metric, State
from sheltie.engine.kernels.yields import shift_slope
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array


@inlined
def clear_gradient(t: Tables, s: State, is_profiling: bool) -> None:
    """Start the sums that make up the gradient."""
    for p in range(t.n_searched if is_profiling else len(s.gradient)):
        s.gradient[p] = 0.0
    for k in range(len(t.curves)):
        s.even_adjoint[k] = 0.0
    for k in range(len(t.samples)):
        s.rate_adjoint[k] = 0.0


@inlined
def add_strip_gradient(t: Tables, s: State, strip: Any, is_profiling: bool) -> None:
    """∂D/∂θ += Σ_b ∂D/∂ν_b × ∂ν_b/∂θ. What acts through F or e(θ) waits in their adjoints."""
    for k in range(strip.first_link, strip.first_profiled if is_profiling else strip.link_stop):
        s.gradient[t.links[k].parameter] += s.residual[t.links[k].bin] * s.by_link[k]
    for k in range(strip.first_piece, strip.piece_stop):
        piece = t.pieces[k]
        first_bin, first_cell = piece.first_bin, piece.first_cell
        adjoint = s.rate_adjoint[piece.sample]
        for i in range(piece.n_bins):
            adjoint += s.residual[first_bin + i] * s.by_rate[first_cell + i]
        s.rate_adjoint[piece.sample] = adjoint

        if piece.is_morphed:
            for i in range(piece.n_bins):
                s.cell_adjoint[first_cell + i] = (
                    s.residual[first_bin + i] * s.by_shift[first_cell + i]
                )
    for k in range(strip.first_tile, strip.tile_stop):
        _add_tile_gradient(t, s.cell_adjoint, t.tiles[k], s.gradient, s.even_adjoint)


@inlined
def _add_tile_gradient(
    t: Tables, adjoint: Array, tile: Any, by_theta: Array, by_even: Array
) -> None:
    """∂D/∂θ += Σ ∂D/∂template × odd, and ∂D/∂e likewise, over the four cells of a tile."""
    a, b, c, d = (
        adjoint[tile.cells[0]],
        adjoint[tile.cells[1]],
        adjoint[tile.cells[2]],
        adjoint[tile.cells[3]],
    )
    for total, first, stop in (
        (by_theta, tile.first_odd, tile.first_even),
        (by_even, tile.first_even, tile.term_stop),
    ):
        for n in range(first, stop):
            index, by = t.tile_terms[n].index, t.tile_terms[n].shifts
            total[index] = total[index] + a * by[0] + b * by[1] + c * by[2] + d * by[3]


@inlined
def add_rate_gradient(t: Tables, s: State) -> None:
    """∂D/∂θ += Σ ∂D/∂ ln F × ∂ ln F/∂θ + Σ ∂D/∂e × e′(θ), after the last strip."""
    for k in range(len(t.samples)):
        adjoint = s.rate_adjoint[k]
        for r in range(t.samples[k].first_power, t.samples[k].rate_stop):
            s.gradient[t.rates[r].parameter] += adjoint * s.log_slope[r]
    for k in range(len(t.curves)):
        s.gradient[t.curves[k].parameter] += s.even_adjoint[k] * s.even[k, 1]


@kernel
def compute_jacobian(t: Tables, s: State, m: Metric) -> None:
    """Fill `m.rows` and `m.local` with J = ∂ν/∂θ."""
    jacobian = m.rows if in_bin_space(t) else m.rows.T
    for b in range(len(t.exposure)):
        for p in range(t.n_shared):
            jacobian[b, p] = 0.0
    for k in range(len(t.links)):
        p = t.links[k].parameter
        if p < t.n_shared:
            jacobian[t.links[k].bin, p] += s.by_link[k]
        elif p < t.n_fitted:
            m.local[p - t.n_shared] = s.by_link[k]
    for piece in t.pieces:
        first_bin, first_cell, sample = piece.first_bin, piece.first_cell, t.samples[piece.sample]
        for r in range(sample.first_power, sample.rate_stop):
            p, log_slope = t.rates[r].parameter, s.log_slope[r]
            if p < t.n_shared:
                for i in range(piece.n_bins):
                    jacobian[first_bin + i, p] += s.by_rate[first_cell + i] * log_slope
        for k in range(piece.first_morph, piece.morph_stop):
            morph = t.morphs[k]
            p = morph.parameter
            if p < t.n_shared:
                for i in range(morph.n_cells):
                    c, slope = morph.first_cell + i, shift_slope(t, s, morph, i)
                    jacobian[first_bin + c - first_cell, p] += s.by_shift[c] * slope


@kernel
def add_own_curvature(t: Tables, s: State, diagonal: Array) -> None:
    """diagonal[p] += Σ_b ∂D/∂ν_b × ∂²ν_b/∂θ_p², term by term. Follows the gradient."""
    for k in range(len(t.curves)):
        if t.curves[k].parameter < t.n_shared:
            diagonal[t.curves[k].parameter] += s.even_adjoint[k] * s.even[k, 2]
    for k in range(len(t.samples)):
        sample = t.samples[k]
        for r in range(sample.first_exponential, sample.first_renormalisation):
            rate = t.rates[r]
            if rate.parameter >= t.n_shared:
                continue
            relative_bend = s.log_slope[r] * s.log_slope[r]  # F″/F
            if r < sample.first_polynomial:
                relative_bend += rate.even * s.even[rate.curve, 2]
            else:
                theta = s.theta[rate.parameter]
                value, _, bend = code4_polynomial(theta, t.polynomials[r])
                relative_bend = where(abs(theta) < 1.0, bend / value, relative_bend)
            diagonal[rate.parameter] += s.rate_adjoint[k] * relative_bend
