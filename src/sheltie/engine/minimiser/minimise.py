"""The batch minimiser: one fit in each lane, and a lane that finishes takes the next fit."""

import math
from typing import NamedTuple

from sheltie.engine.backend.jit import entry_point, inlined, spliced
from sheltie.engine.backend.lanes import LANES, Lanes, Mask, any_lane, numbers, spread, where
from sheltie.engine.kernels.objective import GRADIENT, PROFILED_GRADIENT, compute_objective
from sheltie.engine.kernels.scratch import MEMORY, Metric, Search, State
from sheltie.engine.kernels.transfer import load, store
from sheltie.engine.minimiser.direction import own_metric, propose, step_limits
from sheltie.engine.minimiser.kinks import NOT_NEAR, update_kink_slopes
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array

# The rows of `Search.progress`. An idle lane has FIT = −1, one just filled has no TRIES, and one
# that has stopped has no STEP.
FIT, HELD, TRIES, DEVIANCE, DECREMENT, STEP, PREDICTED, SLACK = range(8)
ROUNDING = 1e-10  # a rise of the deviance that still counts as no rise
SHORTEST_STEP = 1e-14
# A step is remembered only up to this predicted fall of D. A longer one says little about the
# curvature where it ends, and one that leaves a near-zero yield would pass for convergence.
LONGEST_WITH_OWN_METRIC, LONGEST_WITH_SHARED_METRIC = 0.3, 30.0


class Stage(NamedTuple):
    """One attempt at the fits that are still unfinished."""

    use_own_metric: bool  # each fit's own curvature; or else a shared one, with profiling
    memory: int  # how many past steps correct it
    max_tries: int  # evaluations for each fit
    tolerance: float  # on the decrement g·H⁻¹g, twice the distance to the minimum in D
    softness: float  # the ε of the floors
    leniency: float = 0.0  # the share of the last falls of D that a step may undo


class Batch(NamedTuple):
    """The fits to do, with parameters in the model's order."""

    data: Array  # [data set, column]
    data_set: Array  # [fit] the row of `data`
    held: Array  # [fit] a parameter, in the tables' order, that stays at its start; or −1
    points: Array  # [fit, parameter] the start, replaced by the result
    deviance: Array  # [fit] result
    decrement: Array  # [fit] result


@inlined
def _move(
    t: Tables, s: State, search: Search, n: int, accepted: Mask, is_kept: Mask, slot: int
) -> None:
    """Go to the trial point where it is accepted, and remember the step in `slot` if kept."""
    is_new = search.progress[TRIES] == 0.0
    is_step = accepted & is_kept & ~is_new
    overlap = spread(0.0)
    for p in range(n):
        step = where(is_step, s.theta[p] - search.point[p], 0.0)
        change = where(step == 0.0, 0.0, s.gradient[p] - search.gradient[p])
        search.steps[slot, p], search.changes[slot, p] = step, change
        overlap += step * change
        search.point[p] = point = where(accepted, s.theta[p], search.point[p])
        search.gradient[p] = gradient = where(accepted, s.gradient[p], search.gradient[p])
        pressed = ((point <= t.parameters[p].lower) & (gradient >= 0.0)) | (
            (point >= t.parameters[p].upper) & (gradient <= 0.0)
        )
        search.movable[p] = where(pressed | (search.progress[HELD] == p), 0.0, 1.0)
    for k in range(MEMORY):
        search.inverse_overlap[k] = where(is_new, 0.0, search.inverse_overlap[k])
    search.inverse_overlap[slot] = where(overlap > 1e-30, 1.0 / overlap, 0.0)


@inlined
def _next_trial(
    t: Tables, s: State, search: Search, n: int, accepted: Mask, stop_at_kinks: bool
) -> Lanes:
    """θ = point − step × direction, kept within its limits. Returns the linear change of D."""
    predicted, step = 0.0, search.progress[STEP]
    for p in range(n):
        point = search.point[p]
        search.direction[p] = direction = where(accepted, search.proposal[p], search.direction[p])
        lower, upper = step_limits(t.parameters[p], point, stop_at_kinks)
        trial = min(max(point - step * direction, lower), upper)
        s.theta[p] = trial = where((direction == 0.0) | (step == 0.0), point, trial)
        predicted += search.gradient[p] * (trial - point)
    return predicted


@spliced
def _iterate(
    t: Tables, s: State, search: Search, own: Metric, shared: Metric, stage: Stage, slot: int
) -> None:
    """Evaluate the trial point. Go on from it if D fell enough, or else shorten the step."""
    progress, use_own = search.progress, stage.use_own_metric
    n, goal = (t.n_fitted, GRADIENT) if use_own else (t.n_searched, PROFILED_GRADIENT)
    for p in range(n):  # a start may lie beyond the bounds
        within = min(max(s.theta[p], t.parameters[p].lower), t.parameters[p].upper)
        s.theta[p] = where(progress[HELD] == p, s.theta[p], within)
    deviance, has_low_yield = compute_objective(t, s, goal, progress[HELD], stage.softness)

    is_new, predicted = progress[TRIES] == 0.0, min(progress[PREDICTED], 0.0)
    rise = deviance - progress[DEVIANCE]
    accepted = is_new | (rise <= 1e-4 * predicted + ROUNDING + progress[SLACK])
    slack = where(accepted, stage.leniency * max(progress[SLACK] - rise, 0.0), progress[SLACK])
    progress[SLACK] = where(is_new, 0.0, slack)
    longest = LONGEST_WITH_OWN_METRIC if use_own else LONGEST_WITH_SHARED_METRIC
    _move(t, s, search, n, accepted, predicted > -longest, slot)
    n_rows = len(t.exposure)
    if use_own:
        for c in range(len(search.kink_slope) if any_lane(is_new) else 0):
            search.kink_slope[c] = where(is_new, NOT_NEAR, search.kink_slope[c])
        n_rows = own_metric(t, s, search, own, stage.softness)
    decrement = abs(propose(t, search, own, shared, use_own, n_rows, slot, stage.memory))
    if use_own:
        is_unsettled = update_kink_slopes(t, s, search, accepted, stage.softness)
        decrement = where(is_unsettled, max(decrement, 2.0 * stage.tolerance), decrement)
    else:
        # At the floor neither the shared metric nor profiling can be trusted, so the fit may only
        # seem to have converged. An infinite decrement passes it on to the next stage.
        decrement = where(has_low_yield & (decrement <= stage.tolerance), math.inf, decrement)

    to_lowest_point = predicted / (2.0 * (predicted - rise))  # of the parabola along the step
    step = where(accepted, 1.0, progress[STEP] * min(max(to_lowest_point, 0.1), 0.5))
    progress[DEVIANCE] = where(accepted, deviance, progress[DEVIANCE])
    progress[DECREMENT] = decrement = where(accepted, decrement, progress[DECREMENT])
    progress[TRIES] += 1.0
    is_open = (decrement > stage.tolerance) & (decrement < math.inf)
    goes_on = is_open & (progress[TRIES] < stage.max_tries) & (step > SHORTEST_STEP)
    progress[STEP] = where(goes_on, step, 0.0)
    progress[PREDICTED] = _next_trial(t, s, search, n, accepted, use_own)


@spliced
def _start_fits(t: Tables, s: State, search: Search, batch: Batch) -> None:
    """Put the fits that `search.rows` names into their lanes."""
    progress, rows = numbers(search.progress), search.rows
    load(batch.points, rows, t.model_index, s.theta)
    for lane in range(LANES):
        fit = rows[lane]
        if fit >= 0:
            progress[FIT, lane], progress[TRIES, lane] = fit, 0
            progress[HELD, lane] = batch.held[fit]
            rows[lane] = batch.data_set[fit]
    load(batch.data, rows, t.columns, s.data)


@spliced
def _finish_fits(t: Tables, s: State, search: Search, batch: Batch) -> int:
    """Store the fits that have stopped, name them in `search.rows`, and return their number."""
    progress, rows, n_finished = numbers(search.progress), search.rows, 0
    for lane in range(LANES):
        rows[lane] = fit = int(progress[FIT, lane]) if progress[STEP, lane] == 0 else -1
        if fit >= 0:
            batch.deviance[fit] = progress[DEVIANCE, lane]
            batch.decrement[fit] = progress[DECREMENT, lane]
            progress[FIT, lane] = -1
            n_finished += 1
    store(s.theta, rows, t.model_index, batch.points)
    return n_finished


@entry_point
def minimise(
    t: Tables,
    s: State,
    search: Search,
    own: Metric,
    shared: Metric,
    stage: Stage,
    batch: Batch,
    fits: Array,
) -> None:
    """Run one stage on the listed `fits` of the batch."""
    progress, rows = numbers(search.progress), search.rows
    # Spare lanes repeat the first fit, so that they never hold numbers that slow the others.
    for lane in range(LANES):
        rows[lane] = fits[lane if lane < len(fits) else 0]
    n_started, n_finished, slot = min(LANES, len(fits)), 0, 0
    while n_finished < len(fits):
        _start_fits(t, s, search, batch)
        for lane in range(len(fits), LANES):
            progress[FIT, lane] = -1
        slot = (slot + 1) % max(stage.memory, 1)
        _iterate(t, s, search, own, shared, stage, slot)
        n_finished += _finish_fits(t, s, search, batch)
        for lane in range(LANES):
            is_refilled = rows[lane] >= 0 and n_started < len(fits)
            rows[lane] = fits[n_started] if is_refilled else -1
            n_started += is_refilled
