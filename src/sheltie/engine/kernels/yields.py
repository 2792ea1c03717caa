"""The expected yields of a strip, and the partial derivatives that come with them for free.

ν_b = Σ_samples F(θ) × (Π γ_b) × floor(nominal_b + Σ shifts_b(θ))  +  Σ θ_b √(Σ F² error_b²)
"""

import math
from typing import Any

from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, any_lane, spread
from sheltie.engine.kernels.curves import soft_floor
from sheltie.engine.kernels.rates import TINY
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import FLOOR_AND_RENORMALISE, NO_FLOOR, Tables
from sheltie.model import Array


@inlined
def morph_tile(t: Tables, s: State, tile: Any) -> None:
    """template = nominal + Σ θ odd + Σ e(θ) even, in the four cells of a tile."""
    i, j, k, m = tile.cells[0], tile.cells[1], tile.cells[2], tile.cells[3]
    sums = spread(t.nominal[i]), spread(t.nominal[j]), spread(t.nominal[k]), spread(t.nominal[m])
    for n in range(tile.first_odd, tile.first_even):
        sums = _shifted(sums, t.tile_terms[n].shifts, s.theta[t.tile_terms[n].index])
    for n in range(tile.first_even, tile.term_stop):
        sums = _shifted(sums, t.tile_terms[n].shifts, s.even[t.tile_terms[n].index, 0])
    # Backwards, so that a cell overwrites its repeats.
    s.template[m], s.template[k], s.template[j], s.template[i] = sums[3], sums[2], sums[1], sums[0]


@inlined
def _shifted(sums: Any, by: Array, x: Lanes) -> Any:
    return sums[0] + x * by[0], sums[1] + x * by[1], sums[2] + x * by[2], sums[3] + x * by[3]


@inlined
def floor_template(t: Tables, s: State, piece: Any, softness: float) -> None:
    """template = floor(template), and the slope of that in `floor_slope`."""
    for c in range(piece.first_cell, piece.first_cell + piece.n_bins):
        s.floor_slope[c] = 1.0
        if any_lane(s.template[c] < t.floor_level[c]):  # rare, and it saves a division
            epsilon = softness * t.cell_scale[c]
            s.template[c], s.floor_slope[c], _ = soft_floor(s.template[c], epsilon)
    if piece.floor == FLOOR_AND_RENORMALISE:
        s.rate[piece.sample] *= renormalisation(t, s, piece)


@inlined
def shift_slope(t: Tables, s: State, morph: Any, i: Any) -> Lanes:
    """∂template/∂θ = odd + e′(θ) even, in the morph's cell number `i`."""
    shift = t.shifts[morph.first_shift + i]
    return shift.odd + s.even[morph.curve, 1] * shift.even


@inlined
def renormalisation(t: Tables, s: State, piece: Any) -> Lanes:
    """The factor Σ nominal / Σ template, which joins F. Fills its part of `log_slope`."""
    sample, total = t.samples[piece.sample], 0.0
    for c in range(piece.first_cell, piece.first_cell + piece.n_bins):
        total += s.template[c]
    inverse = 1.0 / total
    for m in range(piece.morph_stop - piece.first_morph):
        morph, slope = t.morphs[piece.first_morph + m], 0.0
        for i in range(morph.n_cells):
            slope += s.floor_slope[morph.first_cell + i] * shift_slope(t, s, morph, i)
        s.log_slope[sample.first_renormalisation + m] = -slope * inverse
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
    for k in range(strip.first_tile, strip.tile_stop):
        morph_tile(t, s, t.tiles[k])
    for k in range(strip.first_piece, strip.piece_stop):
        if t.pieces[k].floor != NO_FLOOR:
            floor_template(t, s, t.pieces[k], softness)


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
