"""The best value of a per-bin parameter, given all others (Barlow and Beeston's method).

A bin's yield is linear in such a parameter, ν = rest + slope × θ, and the deviance of the bin and
the constraint is convex in it. So its minimum is a root of a quadratic, or the nearest bound.
Several in one bin take turns, until none moves any more.
"""

import math
from typing import Any

from sheltie.engine.backend.elementary import exp, log_ratio
from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, Mask, any_lane, prefetch, spread, where
from sheltie.engine.kernels.deviance import constraint_deviance
from sheltie.engine.kernels.scratch import State
from sheltie.engine.tables.layout import STRIP_BINS, Tables
from sheltie.model.validation import NO_EVENTS

SMALLEST = 1e-100  # keeps 0/0 at zero
ROUNDING = 1e-9  # events
SETTLED = 1e-9  # a change of D by one parameter that the others of its bin need not answer
MOST_TURNS = 20  # if they take longer, they are better fitted together by Newton steps
RUNAWAY = 1e3  # from a larger value, rounding would spoil the rest of the yield
LOW_RATIO = 1e-6  # of ν/n; well above where the deviance becomes a straight line


@inlined
def best_with_gaussian(
    n: Lanes, rest: Lanes, slope: Lanes, centre: Lanes, weight: float, softness: float
) -> Lanes:
    """The root of slope × residual + weight (θ − centre), where residual = 1 − n/ν.

    In the yield, that reads ν (ν − central) + variance (ν − n) = 0.
    """
    reach = slope * (1 / weight)
    central, variance = rest + slope * centre, slope * reach  # of ν, from the constraint alone
    root = math.sqrt((central - variance) * (central - variance) + 4.0 * n * variance)
    total = central + variance  # each of the two forms is free of cancellation on one side
    numerator = where(total > 0.0, 2.0 * (central - n), total - root)
    residual = numerator / max(where(total > 0.0, total + root, 2.0 * variance), SMALLEST)
    is_empty = n < NO_EVENTS
    residual = where(is_empty, 1.0, residual)
    meets_floor = is_empty & (central < variance)
    if any_lane(meets_floor):
        residual = where(meets_floor, residual_on_floor(central, variance, softness), residual)
    return centre - reach * residual


@inlined
def residual_on_floor(central: Lanes, variance: Lanes, epsilon: float) -> Lanes:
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
def restart_runaways(t: Tables, s: State, strip: Any, held: Lanes) -> None:
    """Profiled parameters start from their last values, unless a wild trial sent them far off."""
    for k in range(strip.first_profiled, strip.link_stop):
        p = t.links[k].parameter
        s.theta[p] = where((abs(s.theta[p]) < RUNAWAY) | (held == p), s.theta[p], 1.0)


@inlined
def _take_turn(t: Tables, s: State, k: Any, held: Lanes, softness: float) -> None:
    """Move the parameter of link `k` to its best value, and count down its bin's turns."""
    link, turns = t.links[k], s.residual
    p, b, constraint = link.parameter, link.bin, t.constraints[link.constraint]
    slope, theta = t.exposure[b] * s.by_link[k], s.theta[p]
    rest = t.exposure[b] * s.yields[b] - slope * theta
    n, measured = s.data[b], s.data[len(t.exposure) + link.constraint]
    if constraint.is_poisson:
        best = best_with_poisson(n, rest, slope, measured, constraint.weight)
    else:
        best = best_with_gaussian(n, rest, slope, measured, constraint.weight, softness)
    best = min(max(best, t.parameters[p].lower), t.parameters[p].upper)
    s.theta[p] = best = where((held == p) | (turns[b] <= 0.0), theta, best)
    s.yields[b] += s.by_link[k] * (best - theta)
    before, after = rest + slope * theta, rest + slope * best
    has_moved = n * (after - before) * (after - before) > SETTLED * after * after
    has_moved = has_moved | ((before < 0.0) & (after > 0.0))  # off the floor of an empty bin
    turns[b] = max(turns[b] - 1.0, where(has_moved, link.n_others, 0.0))


@inlined
def profile_bins(
    t: Tables, s: State, strip: Any, held: Lanes, softness: float
) -> tuple[Lanes, Mask]:
    """Set the strip's profiled parameters, unless `held`.

    Returns the deviance of their constraints, and whether they may have missed their minimum:
    because a yield is too low for the closed forms, or because turns are still due.
    """
    links, turns = range(strip.first_profiled, strip.link_stop), s.residual  # not yet in use
    for k in links:
        turns[t.links[k].bin] = t.links[k].n_others + 1
    for _ in range(MOST_TURNS):
        due = spread(0.0)
        for k in links:
            if any_lane(turns[t.links[k].bin] > 0.0):
                _take_turn(t, s, k, held, softness)
                due += turns[t.links[k].bin]
        if not any_lane(due > 0.0):
            break
    total, is_doubtful = 0.0, spread(0.0) < 0.0
    for k in links:
        link, b = t.links[k], t.links[k].bin
        total += constraint_deviance(t, s, link.constraint, softness)[0]
        # The next strip's numbers are far off in memory if there are thousands of bins.
        prefetch(s.theta, link.parameter + STRIP_BINS)
        prefetch(s.data, b + STRIP_BINS)
        prefetch(s.data, len(t.exposure) + link.constraint + STRIP_BINS)
        is_low = t.exposure[b] * s.yields[b] < LOW_RATIO * s.data[b] - ROUNDING
        holds = (s.data[b] < NO_EVENTS) & (spread(link.n_others) == 0.0)  # even on the floor
        if t.constraints[link.constraint].is_poisson:
            holds = holds & (abs(t.exposure[b] * s.by_link[k]) < softness)
        is_doubtful = is_doubtful | (is_low & ~holds) | (turns[b] > 0.0)
    return total, is_doubtful
