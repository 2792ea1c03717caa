"""The batch minimiser: one fit in each lane, and a lane that finishes takes the next fit."""

import math
from typing import NamedTuple

from sheltie.engine.backend.jit import entry_point, inlined, spliced
from sheltie.engine.backend.lanes import LANES, Lanes, Mask, any_lane, numbers, spread, where
from sheltie.engine.kernels.objective import GRADIENT, PROFILED_GRADIENT, compute_objective
from sheltie.engine.kernels.scratch import MEMORY, Metric, Search, State
from sheltie.engine.kernels.transfer import load, store
from sheltie.engine.minimiser.direction import bend_step, own_metric, propose, step_limits
from sheltie.engine.minimiser.kinks import NOT_NEAR, update_kink_slopes
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array

# The rows of `Search.progress`. An idle lane has FIT = −1, one just filled has no TRIES, and one
# that has stopped has no STEP. A fit can converge only while its curvature is TRUSTED.
FIT, HELD, TRIES, REJECTIONS, DEVIANCE, DECREMENT, STEP, PREDICTED, TRUSTED, FINISHED = range(10)
TOLERANCE = 1e-6  # a fit has converged when g·H⁻¹g is below this
NEAR = 0.1  # a decrement below which the curvature changes little on the rest of the way
NEARLY_THERE = 3e-3  # one from which a few more steps are cheaper than the next stage
SUFFICIENT_FALL = 1e-4  # Armijo's condition: the share of its predicted fall that a step must keep
ROUNDING = 1e-10  # a rise of the deviance that still counts as no rise
LEAST_CUT, MOST_CUT = 0.5, 0.1  # the usual safeguards on the factor that shortens a rejected step
SHORTEST_STEP = 1e-14  # a shorter one is lost in rounding
LEAST_OVERLAP = 1e-30  # a step with a smaller s·y shows no positive curvature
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
    extra_tries: int = 0  # for a fit that is `NEARLY_THERE`, but has not converged
    max_rejections: float = math.inf
    steps_per_metric: int = 1  # how long its own curvature serves a fit
    bends_steps: bool = False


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
    overlap, is_released = spread(0.0), spread(0.0) < 0.0
    for p in range(n):
        step = where(is_step, s.theta[p] - search.point[p], 0.0)
        change = where(step == 0.0, 0.0, s.gradient[p] - search.gradient[p])
        search.steps[slot, p], search.changes[slot, p] = step, change
        overlap += step * change
        search.point[p] = point = where(accepted, s.theta[p], search.point[p])
        search.gradient[p] = gradient = where(accepted, s.gradient[p], search.gradient[p])
        is_active = ((point <= t.parameters[p].lower) & (gradient >= 0.0)) | (
            (point >= t.parameters[p].upper) & (gradient <= 0.0)
        )
        movable = where(is_active | (search.progress[HELD] == p), 0.0, 1.0)
        is_released = is_released | (movable > search.movable[p])
        search.movable[p] = movable
    # A curvature from before would still hold the parameter on its bound.
    search.progress[TRUSTED] = where(is_released, 0.0, search.progress[TRUSTED])
    for k in range(MEMORY):
        search.inverse_overlap[k] = where(is_new, 0.0, search.inverse_overlap[k])
    search.inverse_overlap[slot] = where(overlap > LEAST_OVERLAP, 1.0 / overlap, 0.0)


@inlined
def _next_trial(t: Tables, s: State, search: Search, n: int, stage: Stage) -> Lanes:
    """θ = point − step × direction + step² × bend, within limits. Returns D's linear change."""
    predicted, step = 0.0, search.progress[STEP]
    for p in range(n):
        point, direction = search.point[p], search.direction[p]
        if stage.bends_steps:
            direction -= step * search.bend[p]
        lower, upper = step_limits(t.parameters[p], point, stage.use_own_metric)
        trial = min(max(point - step * direction, lower), upper)
        s.theta[p] = trial = where((direction == 0.0) | (step == 0.0), point, trial)
        predicted += search.gradient[p] * (trial - point)
    return predicted


@inlined
def _choose_step(progress: Array, stage: Stage, accepted: Mask, rise: Lanes) -> None:
    """Count the try. Set STEP to 1 after a good one, shorten it after a bad one, or else stop."""
    is_new, predicted = progress[TRIES] == 0.0, min(progress[PREDICTED], 0.0)
    to_lowest_point = predicted / (2.0 * (predicted - rise))  # of the parabola along the step
    cut = min(max(to_lowest_point, MOST_CUT), LEAST_CUT)
    step = where(is_new, 1.0, where(accepted & (progress[STEP] > 0.0), 1.0, progress[STEP] * cut))
    progress[TRIES] += 1.0
    progress[REJECTIONS] = where(is_new, 0.0, progress[REJECTIONS] + where(accepted, 0.0, 1.0))

    decrement = progress[DECREMENT]
    extra_tries = where(
        (decrement > TOLERANCE) & (decrement < NEARLY_THERE), stage.extra_tries, 0.0
    )
    goes_on = (
        (decrement > stage.tolerance)
        & (decrement < math.inf)
        & (step > SHORTEST_STEP)
        & (progress[TRIES] < stage.max_tries + extra_tries)
        & (progress[REJECTIONS] <= stage.max_rejections)
    )
    progress[STEP] = where(goes_on, step, 0.0)
    # After a rejected trial, one more evaluation takes profiled parameters back to the best point.
    progress[FINISHED] = where(goes_on, 0.0, where(accepted, 1.0, stage.use_own_metric * 1.0))


@spliced
def _iterate(
    t: Tables,
    s: State,
    search: Search,
    own: Metric,
    shared: Metric,
    stage: Stage,
    slot: int,
    renews_metric: bool,
    n_rows: int,
) -> int:
    """Evaluate the trial point, and choose the next. Returns the rows that the metric now has."""
    progress, use_own = search.progress, stage.use_own_metric
    n, goal = (t.n_fitted, GRADIENT) if use_own else (t.n_searched, PROFILED_GRADIENT)
    is_new = progress[TRIES] == 0.0
    for p in range(n * any_lane(is_new)):  # a start may lie beyond the bounds
        within = min(max(s.theta[p], t.parameters[p].lower), t.parameters[p].upper)
        s.theta[p] = where(progress[HELD] == p, s.theta[p], within)
    deviance, is_doubtful = compute_objective(t, s, goal, progress[HELD], stage.softness)

    predicted, rise = min(progress[PREDICTED], 0.0), deviance - progress[DEVIANCE]
    accepted = is_new | (progress[STEP] == 0.0) | (rise <= SUFFICIENT_FALL * predicted + ROUNDING)
    longest = LONGEST_WITH_OWN_METRIC if use_own else LONGEST_WITH_SHARED_METRIC
    _move(t, s, search, n, accepted, predicted > -longest, slot)
    if renews_metric:
        for c in range(len(search.kink_slope) * any_lane(is_new)):
            search.kink_slope[c] = where(is_new, NOT_NEAR, search.kink_slope[c])
        n_rows = own_metric(t, s, search, own, stage.softness)
    decrement = abs(propose(t, search, own, shared, use_own, n_rows, slot, stage.memory))
    if renews_metric:
        is_unsettled = update_kink_slopes(t, s, search, accepted, stage.softness)
        progress[TRUSTED] = where(accepted & (decrement < NEAR) & ~is_unsettled, 1.0, 0.0)
    if use_own:
        decrement = where(progress[TRUSTED] > 0.0, decrement, max(decrement, 2.0 * stage.tolerance))
    else:
        # At the floor neither the shared metric nor profiling can be trusted, so the fit may only
        # seem to have converged. An infinite decrement passes it on to the next stage.
        decrement = where(is_doubtful & (decrement <= stage.tolerance), math.inf, decrement)

    progress[DEVIANCE] = where(accepted, deviance, progress[DEVIANCE])
    progress[DECREMENT] = where(accepted, decrement, progress[DECREMENT])
    _choose_step(progress, stage, accepted, rise)
    for p in range(n):
        search.direction[p] = where(accepted, search.proposal[p], search.direction[p])
    for p in range(n * stage.bends_steps):
        search.bend[p] = where(accepted, 0.0, search.bend[p])
    progress[PREDICTED] = _next_trial(t, s, search, n, stage)
    is_long = accepted & (decrement > NEAR)
    if stage.bends_steps and any_lane(is_long):
        bend_step(t, s, search, own, n_rows, is_long, stage.softness)
        _next_trial(t, s, search, n, stage)
    return n_rows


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
        rows[lane] = fit = int(progress[FIT, lane]) if progress[FINISHED, lane] else -1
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
    n_started, n_finished, slot, n_rows = min(LANES, len(fits)), 0, 0, len(t.exposure)
    while n_finished < len(fits):
        _start_fits(t, s, search, batch)
        for lane in range(len(fits), LANES):
            progress[FIT, lane] = -1
        # Fits start only with a new metric, so that none depends on when its lane came free.
        for age in range(stage.steps_per_metric):
            slot, renews = (slot + 1) % max(stage.memory, 1), stage.use_own_metric and age == 0
            n_rows = _iterate(t, s, search, own, shared, stage, slot, renews, n_rows)
            n_finished += _finish_fits(t, s, search, batch)
            if n_finished == n_started:
                break
        for lane in range(LANES):
            is_refilled = progress[FIT, lane] < 0 and n_started < len(fits)
            rows[lane] = fits[n_started] if is_refilled else -1
            n_started += is_refilled
