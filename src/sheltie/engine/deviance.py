"""The deviance D = −2 ln(L / L_saturated), summed over bins and constraints.

Unlike ln L itself, its terms are small near a good fit, so nothing is lost to rounding even at
10¹¹ events.
"""

from sheltie.engine.curves import soft_floor
from sheltie.engine.elementary import log
from sheltie.engine.jit import inlined, kernel
from sheltie.engine.lanes import Lanes, any_lane, where
from sheltie.engine.scratch import State
from sheltie.engine.tables import Tables
from sheltie.model.validation import NO_EVENTS

# Where ν/n is below this, D goes on as a straight line, which leads a fit back to positive yields.
LOWEST_RATIO = 1e-12


@inlined
def poisson_deviance(n: Lanes, mean: Lanes, softness: float) -> tuple[Lanes, Lanes]:
    """2 (ν − n + n ln(n/ν)) and its slope in ν. Without events, ν is floored at zero."""
    positive = max(mean, LOWEST_RATIO * n)
    ratio = n / positive
    # Written in the ratio alone, so that its rounding error cancels between the terms.
    value, slope = mean * (1.0 - ratio) + positive * ratio * log(ratio), 1.0 - ratio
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
    curvature = n / (positive * max(3.0 * positive - 2.0 * mean, 0.01 * n))
    return 2.0 * where(n < NO_EVENTS, soft_floor(mean, softness)[2], curvature)


@kernel
def compute_deviance(t: Tables, s: State, softness: float) -> Lanes:
    """D from `s.yields`, `s.theta` and `s.data`. Fills `s.residual`."""
    n_bins = len(t.exposure)
    total = 0.0
    for b in range(n_bins):
        exposure = t.exposure[b]
        if exposure == 0:
            s.residual[b] = 0.0
            continue
        value, slope = poisson_deviance(s.data[b], exposure * s.yields[b], softness)
        total += value
        s.residual[b] = exposure * slope
    for k in range(len(t.constraints)):
        weight = t.constraints[k].weight
        theta, measured = s.theta[t.constraints[k].parameter], s.data[n_bins + k]
        if t.constraints[k].is_poisson:
            value, slope = poisson_deviance(measured, weight * theta, softness)
        else:
            value, slope = (
                weight * (theta - measured) * (theta - measured),
                2.0 * (theta - measured),
            )
        total += value
        s.residual[n_bins + k] = weight * slope
    return total
