"""The deviance and its gradient at `s.theta`, strip by strip: the order of all the kernels."""

from typing import Any

from sheltie.engine.derivatives import add_rate_gradient, add_strip_gradient, clear_gradient
from sheltie.engine.deviance import constraint_deviance, strip_deviance
from sheltie.engine.jit import inlined, kernel
from sheltie.engine.lanes import Lanes, Mask, rebased, spread
from sheltie.engine.profiling import profile_bins
from sheltie.engine.rates import compute_rates
from sheltie.engine.scratch import State
from sheltie.engine.tables import Tables
from sheltie.engine.yields import compute_templates, compute_yields

# How far to go. The last one also sets the profiled parameters, and leaves them out of the
# gradient. It keeps nothing for single bins or cells.
YIELDS, DEVIANCE, GRADIENT, PROFILED_GRADIENT = range(4)


@inlined
def _reusing_memory(s: State, strip: Any, reuse: bool) -> State:
    """`s`, with the strip at the start of the arrays for bins and cells, which stays cached."""
    b, c, k = strip.first_bin * reuse, strip.first_cell * reuse, strip.first_link * reuse
    return State(
        data=s.data,
        theta=s.theta,
        even=s.even,
        rate=s.rate,
        log_slope=s.log_slope,
        template=rebased(s.template, c),
        floor_slope=rebased(s.floor_slope, c),
        by_shift=rebased(s.by_shift, c),
        by_rate=rebased(s.by_rate, c),
        by_link=rebased(s.by_link, k),
        yields=rebased(s.yields, b),
        total=s.total,
        residual=rebased(s.residual, b),
        cell_pull=rebased(s.cell_pull, c),
        rate_pull=s.rate_pull,
        even_pull=s.even_pull,
        gradient=s.gradient,
    )


@kernel
def compute_objective(
    t: Tables, state: State, goal: int, held: Lanes, softness: float
) -> tuple[Lanes, Mask]:
    """Fill `state` as far as `goal`. Returns D, and whether a bin is floored."""
    is_profiling = goal == PROFILED_GRADIENT
    n_left_out = t.n_fitted - t.n_searched if is_profiling else 0
    deviance, is_floored = spread(0.0), spread(0.0) < 0.0
    compute_rates(t, state)
    clear_gradient(t, state, is_profiling)
    for k in range(len(t.constraints) - n_left_out if goal >= DEVIANCE else 0):
        value, slope = constraint_deviance(t, state, k, softness)
        deviance += value
        state.gradient[t.constraints[k].parameter] = slope

    for strip in t.strips:
        s = _reusing_memory(state, strip, is_profiling)
        compute_templates(t, s, strip, softness)
        n_profiled = strip.link_stop - strip.first_profiled if is_profiling else 0
        # Profiling starts from the yields, and changes them.
        for passes_left in range(1 if n_profiled else 0, -1, -1):
            compute_yields(t, s, strip)
            if passes_left:
                value, floored = profile_bins(t, s, strip, held, softness)
                deviance, is_floored = deviance + value, is_floored | floored
        if goal >= DEVIANCE:
            value, floored = strip_deviance(t, s, strip, softness)
            deviance, is_floored = deviance + value, is_floored | floored
        if goal >= GRADIENT:
            add_strip_gradient(t, s, strip, is_profiling)
    if goal >= GRADIENT:
        add_rate_gradient(t, state)
    return deviance, is_floored
