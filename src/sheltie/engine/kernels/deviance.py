"""The deviance D = −2 ln(L / L_saturated), summed over bins and constraints.

Unlike ln L itself, its terms are small near a good fit, so nothing is lost to rounding even at
10¹¹ events.
"""

from typing import Any

from sheltie.engine.backend.elementary import log_ratio
from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, Mask, any_lane, spread, where
from sheltie.engine.kernels.curves import soft_floor
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import Tables
from sheltie.model.validation import NO_EVENTS

# Where ν/n is below this, D goes on as a straight line, which leads a fit back to positive yields.
LOWEST_RATIO = 1e-12
LEAST_GROWTH = 0.01  # a Newton step takes a yield that is far too low to this share of the count
FLOORED = -1e-3  # events; a yield below this lies beyond the bend of the floor


@inlined
def poisson_deviance(n: Lanes, mean: Lanes, softness: float) -> tuple[Lanes, Lanes]:
    """2 (ν − n + n ln(n/ν)) and its slope in ν. Without events, ν is floored at zero."""
    positive = max(mean, LOWEST_RATIO * n)
    slope = 1.0 - n / positive
    value = (positive - n) + slope * (mean - positive) + n * log_ratio(n, positive)
    is_empty = n < NO_EVENTS
    value, slope = where(is_empty, mean, value), where(is_empty, 1.0, slope)
    if any_lane(is_empty & (mean < 0.0)):
        floored, floor_slope, _ = soft_floor(mean, softness)
        value, slope = where(is_empty, floored, value), where(is_empty, floor_slope, slope)
    return 2.0 * value, 2.0 * slope


@inlined
def poisson_curvature(n: Lanes, mean: Lanes, softness: float) -> Lanes:
    """The second derivative of `poisson_deviance`, 2n/ν².

    Where ν ≪ n that would only double ν in each Newton step, so it is lowered to give a step
    to n/100, or from a negative ν to |ν|.
    """
    positive = max(mean, LOWEST_RATIO * n)
    curvature = n / (positive * max(3.0 * positive - 2.0 * mean, LEAST_GROWTH * n))
    return 2.0 * where(n < NO_EVENTS, soft_floor(mean, softness)[2], curvature)


@inlined
def strip_deviance(t: Tables, s: State, strip: Any, softness: float) -> tuple[Lanes, Mask]:
    """D of a strip's bins, and whether one of them is floored. Fills `s.residual`."""
    total, lowest = 0.0, spread(0.0)
    for b in range(strip.first_bin, strip.bin_stop):
        exposure = t.exposure[b]
        if exposure == 0:
            s.residual[b] = 0.0
            continue
        mean = exposure * s.yields[b]
        value, slope = poisson_deviance(s.data[b], mean, softness)
        total, lowest = total + value, min(lowest, mean)
        s.residual[b] = exposure * slope
    return total, lowest < FLOORED


@inlined
def constraint_deviance(t: Tables, s: State, k: int, softness: float) -> tuple[Lanes, Lanes]:
    """D of the constraint number `k`, and its slope in θ."""
    weight = t.constraints[k].weight
    theta, measured = s.theta[t.constraints[k].parameter], s.data[len(t.exposure) + k]
    if t.constraints[k].is_poisson:
        value, slope = poisson_deviance(measured, weight * theta, softness)
    else:
        value, slope = weight * (theta - measured) * (theta - measured), 2.0 * (theta - measured)
    return value, weight * slope
