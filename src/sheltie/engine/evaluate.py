"""Entry points that evaluate the likelihood without fitting it."""

from sheltie.engine.derivatives import compute_gradient, compute_jacobian
from sheltie.engine.deviance import compute_deviance
from sheltie.engine.jit import entry_point
from sheltie.engine.lanes import LANES, numbers
from sheltie.engine.metric import factorise
from sheltie.engine.minimise import load_data, load_point
from sheltie.engine.scratch import Metric, State
from sheltie.engine.tables import Tables
from sheltie.engine.yields import compute_yields
from sheltie.model import Array


@entry_point
def evaluate(
    t: Tables,
    s: State,
    softness: float,
    data: Array,
    points: Array,
    deviance: Array,
    gradient: Array,
    yields: Array,
    cells: Array,
) -> None:
    """Fill the outputs [point, ...] that have columns. One input row may serve for all."""
    n_rows = len(deviance)
    for first in range(0, n_rows, LANES):
        for lane in range(LANES):
            row = first + lane
            if first == 0 or row < len(data):
                load_data(s, lane, data[min(row, len(data) - 1)])
            if first == 0 or row < len(points):
                load_point(t, s, lane, points[min(row, len(points) - 1)])
        compute_yields(t, s, softness)
        if deviance.shape[1] or gradient.shape[1]:
            s.total[0] = compute_deviance(t, s, softness)
        if gradient.shape[1]:
            compute_gradient(t, s)
        for lane in range(min(LANES, n_rows - first)):
            for p in range(gradient.shape[1]):
                gradient[first + lane, t.parameters[p].model_index] = numbers(s.gradient)[p, lane]
            for output, source in ((deviance, s.total), (yields, s.yields), (cells, s.by_rate)):
                for k in range(output.shape[1]):
                    output[first + lane, k] = numbers(source)[k, lane]


@entry_point
def linearise(t: Tables, s: State, own: Metric) -> None:
    """Fill `own.rows` at the points that `evaluate` left in the lanes."""
    compute_jacobian(t, s, own)


@entry_point
def factorise_shared(t: Tables, shared: Metric) -> None:
    """`factorise` for a metric of plain numbers."""
    factorise(t, shared)
