"""Entry points that evaluate the likelihood without fitting it."""

from sheltie.engine.backend.jit import entry_point, inlined
from sheltie.engine.backend.lanes import LANES, spread
from sheltie.engine.kernels.derivatives import compute_jacobian
from sheltie.engine.kernels.metric import factorise
from sheltie.engine.kernels.objective import compute_objective
from sheltie.engine.kernels.scratch import Metric, State
from sheltie.engine.kernels.transfer import load, store
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array


@entry_point
def evaluate(
    t: Tables,
    s: State,
    rows: Array,
    goal: int,
    softness: float,
    data: Array,
    points: Array,
    source: Array,
    columns: Array,
    output: Array,
) -> None:
    """Compute as far as `goal`, and copy `source`, an array of `s`, to output[point, columns].

    One row of `data` or of `points` may serve for all.
    """
    for first in range(0, len(output), LANES):
        if first < len(data):
            load(data, _next_rows(rows, first, len(data), 0), t.columns, s.data)
        if first < len(points):
            load(points, _next_rows(rows, first, len(points), 0), t.model_index, s.theta)
        s.total[0] = compute_objective(t, s, goal, spread(-1.0), softness)[0]
        store(source, _next_rows(rows, first, len(output), -1), columns, output)


@inlined
def _next_rows(rows: Array, first: int, n_rows: int, otherwise: int) -> Array:
    for lane in range(LANES):
        rows[lane] = first + lane if first + lane < n_rows else otherwise
    return rows


@entry_point
def linearise(t: Tables, s: State, own: Metric) -> None:
    """Fill `own.rows` at the points that `evaluate` left in the lanes."""
    compute_jacobian(t, s, own)


@entry_point
def factorise_shared(t: Tables, shared: Metric) -> None:
    """`factorise` for a metric of plain numbers."""
    factorise(t, shared, len(t.exposure))
