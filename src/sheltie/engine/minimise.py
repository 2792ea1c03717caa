"""The batch minimiser: one fit in each lane, and a lane that finishes takes the next fit."""

import math
from typing import NamedTuple

from sheltie.engine.derivatives import compute_gradient
from sheltie.engine.deviance import compute_deviance
from sheltie.engine.direction import own_metric, propose, step_limits
from sheltie.engine.jit import entry_point, inlined, kernel
from sheltie.engine.lanes import LANES, Lanes, Mask, any_lane, numbers, spread, where
from sheltie.engine.scratch import MEMORY, Metric, Search, State
from sheltie.engine.tables import Tables
from sheltie.engine.yields import compute_yields
from sheltie.model import Array

# The rows of `Search.progress`. An idle lane has FIT = −1, and one just filled has no TRIES.
FIT, HELD, TRIES, DEVIANCE, DECREMENT, STEP, PREDICTED = range(7)
ROUNDING = 1e-10  # a rise of the deviance that still counts as no rise
SHORTEST_STEP = 1e-14
FLOORED = -1e-3  # events
# A step is remembered only up to this predicted fall of D. A longer one says little about the
# curvature where it ends, and one that leaves a near-zero yield would pass for convergence.
LONGEST_WITH_OWN_METRIC, LONGEST_WITH_SHARED_METRIC = 0.3, 30.0


class Stage(NamedTuple):
    """One attempt at the fits that are still unfinished."""

    use_own_metric: bool  # each fit's own curvature at every step, or one shared by all
    memory: int  # how many past steps correct it
    max_tries: int  # evaluations for each fit
    tolerance: float  # on the decrement g·H⁻¹g, twice the distance to the minimum in D
    softness: float  # the ε of the floors


class Batch(NamedTuple):
    """The fits to do, with parameters in the model's order."""

    data: Array  # [data set, column]
    data_set: Array  # [fit] the row of `data`
    held: Array  # [fit] a parameter, in the tables' order, that stays at its start; or −1
    points: Array  # [fit, parameter] the start, replaced by the result
    deviance: Array  # [fit] result
    decrement: Array  # [fit] result


@inlined
def load_data(s: State, lane: int, data: Array) -> None:
    """Put one data set into a lane."""
    lanes = numbers(s.data)
    for column in range(len(data)):
        lanes[column, lane] = data[column]


@inlined
def load_point(t: Tables, s: State, lane: int, point: Array) -> None:
    """Put one point, in the model's order, into a lane."""
    lanes = numbers(s.theta)
    for p in range(len(point)):
        lanes[p, lane] = point[t.parameters[p].model_index]


@inlined
def _start_fit(t: Tables, s: State, search: Search, batch: Batch, lane: int, fit: int) -> None:
    load_data(s, lane, batch.data[batch.data_set[fit]])
    load_point(t, s, lane, batch.points[fit])
    theta, progress = numbers(s.theta), numbers(search.progress)
    for p in range(t.n_fitted):
        if p != batch.held[fit]:
            theta[p, lane] = min(max(theta[p, lane], t.parameters[p].lower), t.parameters[p].upper)
    progress[FIT, lane], progress[HELD, lane], progress[TRIES, lane] = fit, batch.held[fit], 0


@inlined
def _finish_fit(t: Tables, search: Search, batch: Batch, lane: int) -> None:
    point, progress = numbers(search.point), numbers(search.progress)
    fit = int(progress[FIT, lane])
    for p in range(t.n_fitted):
        batch.points[fit, t.parameters[p].model_index] = point[p, lane]
    batch.deviance[fit] = progress[DEVIANCE, lane]
    batch.decrement[fit] = progress[DECREMENT, lane]
    progress[FIT, lane] = -1


@inlined
def _move(t: Tables, s: State, search: Search, accepted: Mask, is_kept: Mask, slot: int) -> None:
    """Go to the trial point where it is accepted, and remember the step in `slot` if kept."""
    is_new = search.progress[TRIES] == 0.0
    is_step = accepted & is_kept & ~is_new
    overlap = spread(0.0)
    for p in range(t.n_fitted):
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
def _next_trial(t: Tables, s: State, search: Search, accepted: Mask, stop_at_kinks: bool) -> Lanes:
    """θ = point − step × direction, kept within its limits. Returns the linear change of D."""
    predicted = 0.0
    for p in range(t.n_fitted):
        point = search.point[p]
        search.direction[p] = direction = where(accepted, search.proposal[p], search.direction[p])
        lower, upper = step_limits(t.parameters[p], point, stop_at_kinks)
        trial = min(max(point - search.progress[STEP] * direction, lower), upper)
        s.theta[p] = trial = where(direction == 0.0, point, trial)
        predicted += search.gradient[p] * (trial - point)
    return predicted


@kernel
def _iterate(
    t: Tables, s: State, search: Search, own: Metric, shared: Metric, stage: Stage, slot: int
) -> None:
    """Evaluate the trial point. Go on from it if D fell enough, or else shorten the step."""
    progress = search.progress
    compute_yields(t, s, stage.softness)
    deviance = compute_deviance(t, s, stage.softness)
    compute_gradient(t, s)

    is_new, predicted = progress[TRIES] == 0.0, min(progress[PREDICTED], 0.0)
    rise = deviance - progress[DEVIANCE]
    accepted = is_new | (rise <= 1e-4 * predicted + ROUNDING)
    longest = LONGEST_WITH_OWN_METRIC if stage.use_own_metric else LONGEST_WITH_SHARED_METRIC
    _move(t, s, search, accepted, predicted > -longest, slot)
    if stage.use_own_metric:
        own_metric(t, s, search.movable, own, stage.softness)
    decrement = propose(t, search, own, shared, stage.use_own_metric, slot, stage.memory)
    if not stage.use_own_metric and any_lane(decrement <= stage.tolerance):
        # A floored bin has lost the curvature that the shared metric gives it, so the fit only
        # seems to have converged. An infinite decrement passes it on to the next stage.
        lowest = spread(0.0)
        for b in range(len(s.yields)):
            lowest = min(lowest, t.exposure[b] * s.yields[b])
        decrement = where((lowest < FLOORED) & (decrement <= stage.tolerance), math.inf, decrement)

    to_lowest_point = predicted / (2.0 * (predicted - rise))  # of the parabola along the step
    progress[STEP] = where(accepted, 1.0, progress[STEP] * min(max(to_lowest_point, 0.1), 0.5))
    progress[DEVIANCE] = where(accepted, deviance, progress[DEVIANCE])
    progress[DECREMENT] = where(accepted, abs(decrement), progress[DECREMENT])
    progress[TRIES] += 1.0
    progress[PREDICTED] = _next_trial(t, s, search, accepted, stage.use_own_metric)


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
    progress = numbers(search.progress)
    # Spare lanes repeat the first fit, so that they never hold numbers that slow the others.
    for lane in range(LANES):
        _start_fit(t, s, search, batch, lane, fits[lane if lane < len(fits) else 0])
        if lane >= len(fits):
            progress[FIT, lane] = -1
    n_started, n_finished, slot = min(LANES, len(fits)), 0, 0
    while n_finished < len(fits):
        slot = (slot + 1) % max(stage.memory, 1)
        _iterate(t, s, search, own, shared, stage, slot)
        for lane in range(LANES):
            goes_on = (
                stage.tolerance < progress[DECREMENT, lane] < math.inf
                and progress[TRIES, lane] < stage.max_tries
                and progress[STEP, lane] > SHORTEST_STEP
            )
            if goes_on or progress[FIT, lane] < 0:
                continue
            _finish_fit(t, search, batch, lane)
            n_finished += 1
            if n_started < len(fits):
                _start_fit(t, s, search, batch, lane, fits[n_started])
                n_started += 1
