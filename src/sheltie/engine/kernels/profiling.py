"""The best value of a per-bin parameter, given all others (Barlow and Beeston's method).

A bin's yield is linear in such a parameter, ν = rest + slope × θ, and the deviance of the bin and
the constraint is convex in it. So its minimum is a root of a quadratic, or the nearest bound.
"""

import math
from typing import Any

from sheltie.engine.backend.elementary import exp, log_ratio
from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, Mask, any_lane, spread, where
from sheltie.engine.kernels.deviance import constraint_deviance
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import Tables
from sheltie.model.validation import NO_EVENTS

SMALLEST = 1e-100  # keeps 0/0 at zero
ROUNDING = 1e-9  # events
LOW_RATIO = 1e-6  # of ν/n; well above where the deviance becomes a straight line


@inlined
def best_with_gaussian(
    n: Lanes, rest: Lanes, slope: Lanes, centre: Lanes, weight: float, softness: float
) -> Lanes:
    """The root of slope × pull + weight (θ − centre), where pull = 1 − n/ν.

    In the yield, that reads ν (ν − central) + variance (ν − n) = 0.
    """
    reach = slope * (1 / weight)
    central, variance = rest + slope * centre, slope * reach  # of ν, from the constraint alone
    root = math.sqrt((central - variance) * (central - variance) + 4.0 * n * variance)
    pull = 2.0 * (central - n) / max(central + variance + root, NO_EVENTS)
    is_empty = n < NO_EVENTS
    pull = where(is_empty, 1.0, pull)
    meets_floor = is_empty & (central < variance)
    if any_lane(meets_floor):
        pull = where(meets_floor, pull_on_floor(central, variance, softness), pull)
    return centre - reach * pull


@inlined
def pull_on_floor(central: Lanes, variance: Lanes, epsilon: float) -> Lanes:
    """The slope (ε/y)² of `soft_floor` at ν = ε − y, such that ν = central − variance × slope.

    That is y² (y + central − ε) = ε² variance, which Newton's method solves from above.
    """
    offset, target = central - epsilon, epsilon * epsilon * variance + SMALLEST
    cube_root = exp(log_ratio(target, 1.0) * (1 / 3))
    y = max(-offset, 0.0) + min(cube_root, math.sqrt(target / max(offset, SMALLEST)))
    for _ in range(5):
        y -= (y * y * (y + offset) - target) / (y * (3.0 * y + 2.0 * offset))
    return epsilon * epsilon / (y * y)


@inlined
def best_with_poisson(n: Lanes, rest: Lanes, slope: Lanes, count: Lanes, tau: float) -> Lanes:
    """The root of slope (1 − n/ν) + τ − count/θ, from a θ² + b θ = c. It needs ν > 0."""
    total = slope + tau
    a, b, c = total * slope, total * rest - (n + count) * slope, count * rest
    root = math.sqrt(max(b * b + 4.0 * a * c, 0.0))
    # Each of the root's two forms is free of cancellation on one side.
    numerator, denominator = where(b > 0.0, 2.0 * c, root - b), where(b > 0.0, root + b, 2.0 * a)
    is_linear = (n < NO_EVENTS) | (slope == 0.0)
    # If the total is negative, D falls all the way to the floor, which is left to a later stage.
    linear = where(total > 0.0, count / total, 1.0 + 2.0 * abs(rest / slope))
    return where(is_linear, linear, numerator / denominator)


@inlined
def profile_bins(
    t: Tables, s: State, strip: Any, held: Lanes, softness: float
) -> tuple[Lanes, Mask]:
    """Set the strip's profiled parameters, unless `held`.

    Returns the deviance of their constraints, and whether a yield is so low that the closed
    forms may not hold.
    """
    links, margin = range(strip.first_profiled, strip.link_stop), spread(0.0)
    for k in links:
        p, b, constraint = t.links[k].parameter, t.links[k].bin, t.links[k].constraint
        slope = t.exposure[b] * s.by_link[k]
        rest = t.exposure[b] * s.yields[b] - slope * s.theta[p]
        n, measured = s.data[b], s.data[len(t.exposure) + constraint]
        weight = t.constraints[constraint].weight
        if t.constraints[constraint].is_poisson:
            best = best_with_poisson(n, rest, slope, measured, weight)
            holds_at_any_yield = (n < NO_EVENTS) & (abs(slope) < softness)
        else:
            best = best_with_gaussian(n, rest, slope, measured, weight, softness)
            holds_at_any_yield = n < NO_EVENTS
        best = min(max(best, t.parameters[p].lower), t.parameters[p].upper)
        s.theta[p] = where(held == p, s.theta[p], best)
        margin = min(margin, where(holds_at_any_yield, 0.0, rest + slope * best - LOW_RATIO * n))
    total = 0.0
    for k in links:
        total += constraint_deviance(t, s, t.links[k].constraint, softness)[0]
    return total, margin < -ROUNDING
