"""The expected yields of a strip, and the partial derivatives that come with them for free.

ν_b = Σ_samples F(θ) × (Π γ_b) × floor(nominal_b + Σ shifts_b(θ))  +  Σ θ_b √(Σ F² error_b²)
"""

import math
from typing import Any

from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, any_lane
from sheltie.engine.kernels.curves import soft_floor
from sheltie.engine.kernels.rates import TINY
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import FLOOR_AND_RENORMALISE, NO_FLOOR, Tables


@inlined
def morph_template(t: Tables, s: State, piece: Any, softness: float) -> None:
    """template = floor(nominal + Σ (θ odd + e(θ) even)). A floor also fills `floor_slope`."""
    cells = range(piece.first_cell, piece.first_cell + piece.n_bins)
    for c in cells:
        s.template[c] = t.nominal[c]
    for m in range(piece.first_morph, piece.morph_stop):
        morph = t.morphs[m]
        theta, even = s.theta[morph.parameter], s.even[morph.curve, 0]
        first_cell, first_shift = morph.first_cell, morph.first_shift
        for i in range(morph.n_cells):
            shift = t.shifts[first_shift + i]
            s.template[first_cell + i] = (
                s.template[first_cell + i] + theta * shift.odd + even * shift.even
            )
    if piece.floor != NO_FLOOR:
        for c in cells:
            s.floor_slope[c] = 1.0
            if any_lane(s.template[c] < t.floor_level[c]):  # rare, and it saves a division
                epsilon = softness * t.cell_scale[c]
                s.template[c], s.floor_slope[c], _ = soft_floor(s.template[c], epsilon)
    if piece.floor == FLOOR_AND_RENORMALISE:
        s.rate[piece.sample] *= renormalisation(t, s, piece)


@inlined
def morph_overlap(t: Tables, morph: Any, per_cell: Any) -> tuple[Lanes, Lanes]:
    """Σ per_cell × odd and Σ per_cell × even, over the cells that `morph` shifts."""
    odd, even = 0.0, 0.0
    for i in range(morph.n_cells):
        shift = t.shifts[morph.first_shift + i]
        odd += per_cell[morph.first_cell + i] * shift.odd
        even += per_cell[morph.first_cell + i] * shift.even
    return odd, even


@inlined
def renormalisation(t: Tables, s: State, piece: Any) -> Lanes:
    """The factor Σ nominal / Σ template, which joins F. Fills its part of `log_slope`."""
    sample, total = t.samples[piece.sample], 0.0
    for c in range(piece.first_cell, piece.first_cell + piece.n_bins):
        total += s.template[c]
    inverse = 1.0 / total
    for i in range(piece.morph_stop - piece.first_morph):
        morph = t.morphs[piece.first_morph + i]
        odd, even = morph_overlap(t, morph, s.floor_slope)
        s.log_slope[sample.first_renormalisation + i] = (
            -(odd + s.even[morph.curve, 1] * even) * inverse
        )
    return sample.integral * inverse


@inlined
def add_piece(t: Tables, s: State, piece: Any) -> None:
    """ν += F × Π γ × template. Adds γ ∂ν/∂γ to `by_link`, to be divided by γ in the end."""
    first_cell, first_bin, n_factors = piece.first_cell, piece.first_bin, piece.n_factors
    rate, is_morphed, has_floor = s.rate[piece.sample], piece.is_morphed, piece.floor != NO_FLOOR
    for i in range(piece.n_bins):
        c = first_cell + i
        first_factor = piece.first_factor + i * n_factors
        factor = rate
        for f in range(n_factors):
            factor *= s.theta[t.factors[first_factor + f].parameter] + TINY
        if is_morphed:
            cell_yield = factor * s.template[c]
            s.by_shift[c] = factor * s.floor_slope[c] if has_floor else factor
        else:
            cell_yield = factor * t.nominal[c]
        s.by_rate[c] = cell_yield
        s.yields[first_bin + i] += cell_yield
        for f in range(n_factors):
            s.by_link[t.factors[first_factor + f].link] += cell_yield


@inlined
def add_statistical_shift(t: Tables, s: State, link: Any) -> Lanes:
    """ν += θ × width, with width = √(Σ F² error²). Returns the width."""
    errors = range(link.first_error, link.error_stop)
    variance = TINY
    for e in errors:
        rate = s.rate[t.errors[e].sample]
        variance += rate * rate * t.errors[e].variance
    width, theta = math.sqrt(variance), s.theta[link.parameter]
    s.yields[link.bin] += theta * width
    share = theta / width
    for e in errors:
        rate = s.rate[t.errors[e].sample]
        s.by_rate[t.errors[e].cell] += share * rate * rate * t.errors[e].variance
    return width


@inlined
def compute_templates(t: Tables, s: State, strip: Any, softness: float) -> None:
    """Fill `s.template`, where it is not just the nominal one."""
    for k in range(strip.first_piece, strip.piece_stop):
        if t.pieces[k].is_morphed:
            morph_template(t, s, t.pieces[k], softness)


@inlined
def compute_yields(t: Tables, s: State, strip: Any) -> None:
    """Fill `s.yields` and its partial derivatives from the rates and templates."""
    for b in range(strip.first_bin, strip.bin_stop):
        s.yields[b] = 0.0
    for k in range(strip.first_link, strip.link_stop):
        s.by_link[k] = 0.0
    for k in range(strip.first_piece, strip.piece_stop):
        add_piece(t, s, t.pieces[k])
    for k in range(strip.first_link, strip.link_stop):
        link = t.links[k]
        if link.first_error < link.error_stop:
            s.by_link[k] = add_statistical_shift(t, s, link)
        else:
            s.by_link[k] /= s.theta[link.parameter] + TINY
