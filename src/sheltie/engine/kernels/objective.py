"""The deviance and its gradient at `s.theta`, strip by strip: the order of all the kernels."""

from typing import Any

from sheltie.engine.backend.jit import inlined, kernel
from sheltie.engine.backend.lanes import Lanes, Mask, rebased, spread
from sheltie.engine.kernels.derivatives import add_rate_gradient, add_strip_gradient, clear_gradient
from sheltie.engine.kernels.deviance import constraint_deviance, strip_deviance
from sheltie.engine.kernels.profiling import profile_bins, restart_runaways
from sheltie.engine.kernels.rates import compute_rates
from sheltie.engine.kernels.scratch import State
from sheltie.engine.kernels.yields import compute_templates, compute_yields
from sheltie.engine.tables.layout import Tables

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
        cell_adjoint=rebased(s.cell_adjoint, c),
        rate_adjoint=s.rate_adjoint,
        even_adjoint=s.even_adjoint,
        gradient=s.gradient,
    )


@kernel
def compute_objective(
    t: Tables, state: State, goal: int, held: Lanes, softness: float
) -> tuple[Lanes, Mask]:
    """Fill `state` as far as `goal`. Returns D, and whether only Newton steps can judge it."""
    is_profiling = goal == PROFILED_GRADIENT
    n_left_out = t.n_fitted - t.n_searched if is_profiling else 0
    deviance, is_doubtful = spread(0.0), spread(0.0) < 0.0
    compute_rates(t, state)
    clear_gradient(t, state, is_profiling)
    for k in range(len(t.constraints) - n_left_out if goal >= DEVIANCE else 0):
        value, slope = constraint_deviance(t, state, k, softness)
        deviance += value
        state.gradient[t.constraints[k].parameter] = slope

    for strip in t.strips:
        s = _reusing_memory(state, strip, is_profiling)
        if is_profiling:
            restart_runaways(t, s, strip, held)
        compute_templates(t, s, strip, softness)
        compute_yields(t, s, strip)
        if is_profiling and strip.first_profiled < strip.link_stop:
            value, is_low = profile_bins(t, s, strip, held, softness)
            deviance, is_doubtful = deviance + value, is_doubtful | is_low
            compute_yields(t, s, strip)
        if goal >= DEVIANCE:
            value, is_low = strip_deviance(t, s, strip, softness)
            deviance, is_doubtful = deviance + value, is_doubtful | is_low
        if goal >= GRADIENT:
            add_strip_gradient(t, s, strip, is_profiling)
    if goal >= GRADIENT:
        add_rate_gradient(t, state)
    return deviance, is_doubtful
