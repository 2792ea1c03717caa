"""Expected yields, and the partial derivatives that come with them for free.

ν_b = Σ_samples F(θ) × (Π γ_b) × floor(nominal_b + Σ shifts_b(θ))  +  Σ θ_b √(Σ F² error_b²)
"""

import math
from typing import Any

from sheltie.engine.curves import code4_polynomial, collie_even, rounded_abs, soft_floor
from sheltie.engine.elementary import exp
from sheltie.engine.jit import inlined, kernel
from sheltie.engine.lanes import Lanes, where
from sheltie.engine.scratch import State
from sheltie.engine.tables import FLOOR_AND_RENORMALISE, NO_FLOOR, Tables

# Added to factors, so that one that is exactly zero can still be divided out of a product.
TINY = 1e-60


@inlined
def rate_factor(t: Tables, s: State, sample: Any) -> Lanes:
    """F = Π θ^±1 × exp Σ (θ odd + e(θ) even) × Π code4(θ). Fills `log_slope`."""
    product, exponent = 1.0, 0.0
    for r in range(sample.first_power, sample.first_exponential):
        theta, power = s.theta[t.rates[r].parameter] + TINY, t.rates[r].odd
        inverse = 1.0 / theta
        product *= theta if power > 0 else inverse
        s.log_slope[r] = power * inverse
    for r in range(sample.first_exponential, sample.first_polynomial):
        rate = t.rates[r]
        exponent += s.theta[rate.parameter] * rate.odd + s.even[rate.curve, 0] * rate.even
        s.log_slope[r] = rate.odd + s.even[rate.curve, 1] * rate.even
    for r in range(sample.first_polynomial, sample.first_renormalisation):
        rate = t.rates[r]
        theta = s.theta[rate.parameter]
        inside = abs(theta) < 1.0
        value, slope, _ = code4_polynomial(theta, t.polynomials[r])
        outer_slope = where(theta > 0.0, rate.odd + rate.even, rate.odd - rate.even)
        product = where(inside, product * value, product)
        exponent = where(inside, exponent, exponent + theta * outer_slope)
        s.log_slope[r] = where(inside, slope / value, outer_slope)
    if sample.first_exponential < sample.first_renormalisation:
        product *= exp(exponent)
    return product


@inlined
def morph_template(t: Tables, s: State, sample: Any, softness: float) -> None:
    """template = floor(nominal + Σ (θ odd + e(θ) even)). Leaves the floor's slope in `by_shift`."""
    cells = range(sample.first_cell, sample.first_cell + sample.n_bins)
    for c in cells:
        s.template[c] = t.nominal[c]
        s.by_shift[c] = 1.0
    for m in range(sample.first_morph, sample.morph_stop):
        morph = t.morphs[m]
        theta, even = s.theta[morph.parameter], s.even[morph.curve, 0]
        first_cell, first_shift = morph.first_cell, morph.first_shift
        for i in range(morph.n_cells):
            shift = t.shifts[first_shift + i]
            s.template[first_cell + i] = (
                s.template[first_cell + i] + theta * shift.odd + even * shift.even
            )
    if sample.floor != NO_FLOOR:
        for c in cells:
            s.template[c], s.by_shift[c], _ = soft_floor(s.template[c], softness * t.cell_scale[c])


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
def renormalisation(t: Tables, s: State, sample: Any) -> Lanes:
    """The factor Σ nominal / Σ template, which joins F. Fills its part of `log_slope`."""
    total = 0.0
    for c in range(sample.first_cell, sample.first_cell + sample.n_bins):
        total += s.template[c]
    inverse = 1.0 / total
    for i in range(sample.morph_stop - sample.first_morph):
        morph = t.morphs[sample.first_morph + i]
        odd, even = morph_overlap(t, morph, s.by_shift)
        s.log_slope[sample.first_renormalisation + i] = (
            -(odd + s.even[morph.curve, 1] * even) * inverse
        )
    return sample.integral * inverse


@inlined
def add_sample(t: Tables, s: State, sample: Any, rate: Lanes, is_morphed: bool) -> None:
    """ν += F × Π γ × template. Adds γ ∂ν/∂γ to `by_link`."""
    first_cell, first_bin, n_factors = sample.first_cell, sample.first_bin, sample.n_factors
    for i in range(sample.n_bins):
        c = first_cell + i
        first_factor = sample.first_factor + i * n_factors
        factor = rate
        for f in range(n_factors):
            factor *= s.theta[t.factors[first_factor + f].parameter] + TINY
        if is_morphed:
            cell_yield = factor * s.template[c]
            s.by_shift[c] *= factor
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


@kernel
def compute_yields(t: Tables, s: State, softness: float) -> None:
    """Fill `s.yields` and its partial derivatives from `s.theta`."""
    for k in range(len(t.curves)):
        curve = t.curves[k]
        theta = s.theta[curve.parameter]
        values = collie_even(theta) if curve.is_collie else rounded_abs(theta, curve.width)
        s.even[k, 0], s.even[k, 1], s.even[k, 2] = values
    for b in range(len(s.yields)):
        s.yields[b] = 0.0
    for k in range(len(t.links)):
        s.by_link[k] = 0.0

    for k in range(len(t.samples)):
        sample = t.samples[k]
        rate = rate_factor(t, s, sample)
        is_morphed = sample.first_morph < sample.morph_stop or sample.floor != NO_FLOOR
        if is_morphed:
            morph_template(t, s, sample, softness)
        if sample.floor == FLOOR_AND_RENORMALISE:
            rate *= renormalisation(t, s, sample)
        s.rate[k] = rate
        add_sample(t, s, sample, rate, is_morphed)

    for k in range(len(t.links)):
        link = t.links[k]
        if link.first_error < link.error_stop:
            s.by_link[k] = add_statistical_shift(t, s, link)
        else:
            s.by_link[k] /= s.theta[link.parameter] + TINY
