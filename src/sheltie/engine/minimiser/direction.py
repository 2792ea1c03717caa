"""Where a fit goes next: a curvature, corrected by the steps already taken (L-BFGS)."""

import math
from typing import Any

import numpy as np

from sheltie.engine.backend.elementary import dot
from sheltie.engine.backend.jit import inlined, spliced
from sheltie.engine.backend.lanes import Lanes, Mask, any_lane, spread, where
from sheltie.engine.kernels.derivatives import add_own_curvature, compute_jacobian
from sheltie.engine.kernels.deviance import poisson_curvature
from sheltie.engine.kernels.metric import RIGID, add_linear_change, factorise, solve
from sheltie.engine.kernels.objective import YIELDS, compute_objective
from sheltie.engine.kernels.scratch import Metric, Search, State
from sheltie.engine.minimiser.kinks import add_floor_curvature
from sheltie.engine.tables.layout import KINK_WIDTH, Tables

# A parameter's own second derivative may take away at most this share of its constraint's.
MOST_SOFTENING = 0.7
# An empty bin has no curvature. This much of 2/(ν + 1) keeps steps finite all the same.
EMPTY_BIN_WEIGHT = 0.02


@inlined
def step_limits(parameter: Any, theta: Lanes, stop_at_kinks: bool) -> tuple[Lanes, Lanes]:
    """The range that one step may reach: its max_step, the bounds, or a kink at zero."""
    reach = KINK_WIDTH if stop_at_kinks and parameter.has_kink else math.inf
    max_step = parameter.max_step + abs(theta)
    return (
        max(where(theta > reach, max(parameter.lower, 0.0), parameter.lower), theta - max_step),
        min(where(theta < -reach, min(parameter.upper, 0.0), parameter.upper), theta + max_step),
    )


@spliced
def own_metric(t: Tables, s: State, search: Search, m: Metric, softness: float) -> int:
    """Each lane's Gauss–Newton curvature at `s.theta`. Returns the number of its rows.

    d is the constraint's curvature, plus the parameter's own second derivative, plus
    |gradient| / (distance to the limit it points at), which keeps the step within that limit.
    """
    n_bins = len(t.exposure)
    compute_jacobian(t, s, m)
    n_rows = add_floor_curvature(t, s, search, m, softness)
    for b in range(n_bins):
        exposure = t.exposure[b]
        mean = exposure * s.yields[b]
        curvature = poisson_curvature(s.data[b], mean, softness)
        least = 2.0 * EMPTY_BIN_WEIGHT / (abs(mean) + 1.0)
        m.weight[b] = exposure * exposure * max(curvature, least)

    for p in range(t.n_fitted):
        m.diagonal[p] = 0.0
    add_own_curvature(t, s, m.diagonal)
    for k in range(len(t.constraints)):
        p, weight = t.constraints[k].parameter, t.constraints[k].weight
        curvature = 2.0 * weight
        if t.constraints[k].is_poisson:
            mean = weight * s.theta[p]
            curvature = weight * weight * poisson_curvature(s.data[n_bins + k], mean, softness)
        m.diagonal[p] = curvature + max(m.diagonal[p], -MOST_SOFTENING * curvature)
    for p in range(t.n_fitted):
        theta, gradient = s.theta[p], s.gradient[p]
        lower, upper = step_limits(t.parameters[p], theta, True)
        distance = where(gradient > 0.0, theta - lower, upper - theta)
        diagonal = max(m.diagonal[p], 0.0) + abs(gradient) / (distance + 1 / RIGID)
        m.diagonal[p] = where(search.movable[p] > 0.0, diagonal, RIGID)
    factorise(t, m, n_rows)
    return n_rows


@spliced
def propose(
    t: Tables,
    search: Search,
    own: Metric,
    shared: Metric,
    use_own: bool,
    n_rows: int,
    newest: int,
    memory: int,
) -> Lanes:
    """proposal = H⁻¹g, by the two-loop recursion over the last `memory` steps. Returns g·H⁻¹g."""
    n, x = t.n_fitted if use_own else t.n_searched, search.proposal
    for p in range(n):
        x[p] = search.gradient[p] * search.movable[p]
    for age in range(memory):
        k = (newest - age) % memory
        if any_lane(search.inverse_overlap[k] > 0.0):
            amount = search.inverse_overlap[k] * dot(search.steps[k], x, n)
            search.projection[k] = amount
            for p in range(n):
                x[p] -= amount * search.changes[k, p]
    if use_own:  # for a constant without a cast, Numba would compile a kernel once more
        solve(t, own, n_rows, x, n, search.per_bin, search.weighted, np.int64(0))  # type: ignore[arg-type]
    else:
        solve(t, shared, n_rows, x, n, search.per_bin, search.weighted, 0)
    for age in range(memory - 1, -1, -1):
        k = (newest - age) % memory
        if any_lane(search.inverse_overlap[k] > 0.0):
            amount = search.projection[k] - search.inverse_overlap[k] * dot(search.changes[k], x, n)
            for p in range(n):
                x[p] += amount * search.steps[k, p]
    for p in range(n):
        x[p] *= search.movable[p]
    return dot(search.gradient, x, n)


@spliced
def bend_step(
    t: Tables, s: State, search: Search, own: Metric, n_rows: int, wanted: Mask, softness: float
) -> None:
    """bend = −H⁻¹ Jᵀ w e, where e is the yields' change at the trial point less its linear part.

    Bins with very many events make a narrow, curved valley, which a straight step soon leaves. This
    second-order correction, also known as geodesic acceleration, leads it back there.
    """
    n, n_bins, x, excess = t.n_fitted, len(t.exposure), search.proposal, search.per_bin
    for b in range(n_bins):
        excess[b] = -s.yields[b]
    compute_objective(t, s, np.int64(YIELDS), spread(-1.0), softness)  # type: ignore[arg-type]
    for b in range(n_bins):
        excess[b] += s.yields[b]
    add_linear_change(t, own, search.direction, excess)
    for p in range(n):
        x[p] = 0.0
    solve(t, own, n_rows, x, n, excess, search.weighted, n_bins)
    for p in range(n):
        search.bend[p] = where(wanted, x[p] * search.movable[p], search.bend[p])
