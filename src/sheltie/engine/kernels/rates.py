"""The rate F of each sample, which multiplies all of its bins."""

from typing import Any

from sheltie.engine.backend.elementary import exp
from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, where
from sheltie.engine.kernels.curves import code4_polynomial, collie_even, rounded_abs
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import Tables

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
def compute_rates(t: Tables, s: State) -> None:
    """Fill the even functions e(θ), and then `s.rate`, from `s.theta`."""
    for k in range(len(t.curves)):
        curve = t.curves[k]
        theta = s.theta[curve.parameter]
        values = collie_even(theta) if curve.is_collie else rounded_abs(theta, curve.width)
        s.even[k, 0], s.even[k, 1], s.even[k, 2] = values
    for k in range(len(t.samples)):
        s.rate[k] = rate_factor(t, s, t.samples[k])
