"""A model's likelihood, for Python: yields, deviances and derivatives at many points at once."""

import copy
import math
import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sheltie.engine.kernels import evaluate
from sheltie.engine.kernels.objective import DEVIANCE, GRADIENT, YIELDS
from sheltie.engine.kernels.scratch import Metric, Search, State
from sheltie.engine.tables.tabulate import tabulate
from sheltie.model import Array, Model, Poisson

SOFTNESS = 1e-5  # the ε of the floors at zero: in events for a bin, and relative for a sample
NO_YIELD = 1e-40  # less than this is what the kernels leave of a factor that is zero


class Cells(NamedTuple):
    """The bins of all samples, channel after channel and sample after sample."""

    position: Array  # in the tables
    sample: Array  # counted through all channels
    bin: Array
    scale: Array  # how large the nominal yield and its shifts are


class Likelihood:
    """The deviance D = −2 ln(L / L_saturated) of a model, as a function of data and parameters.

    A *point* has one value for each of `model.parameters`. A *data set* has the counts of all
    bins, then the auxiliary datum of each parameter listed in `constrained`. Methods take one
    point or an array [point, parameter], and answer in kind. It is safe to share between threads.

    Terms of fixed parameters are left out where they have no effect, unless `keep_fixed`.
    """

    def __init__(self, model: Model, *, keep_fixed: bool = False) -> None:
        self.model = model
        self.tables = t = tabulate(model, keep_fixed)
        self.n_bins = len(t.exposure)
        self.poi = None if model.poi is None else model.index(model.poi)
        self.nominal = np.array([p.init for p in model.parameters], float)
        model_index = t.model_index.astype(int)
        self.fitted = np.sort(model_index[: t.n_fitted])
        self.position = np.argsort(model_index)  # of each of the model's parameters in the tables
        self.constrained = model_index[t.constraints["parameter"]]

        has_counts, weight = t.constraints["is_poisson"] > 0, t.constraints["weight"]
        constraints: list[Any] = [model.parameters[p].constraint for p in self.constrained]
        auxiliary = [c.count if isinstance(c, Poisson) else c.centre for c in constraints]
        self.observed = np.concatenate([model.data, auxiliary])
        # For each column of a data set: whether it is a count, and if not, its Gaussian width.
        self.is_count = np.concatenate([np.ones(self.n_bins, bool), has_counts])
        self.width = np.concatenate([np.ones(self.n_bins), np.where(has_counts, 1, weight**-0.5)])
        self._tau = np.where(has_counts, weight, 1)
        self._per_thread = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_per_thread"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _per_thread=threading.local())

    def with_tables(self, **changes: Any) -> Likelihood:
        """A cheap copy in which some of the tables have other numbers, in the same shapes."""
        other = copy.copy(self)
        other.tables, other._per_thread = self.tables._replace(**changes), self._per_thread
        return other

    @property
    def scratch(self) -> tuple[State, Search, Metric]:
        """This thread's working memory."""
        if not hasattr(self._per_thread, "scratch"):
            kinds = (State, Search, Metric)
            self._per_thread.scratch = tuple(kind.allocate(self.tables) for kind in kinds)
        return self._per_thread.scratch

    @cached_property
    def cells(self) -> Cells:
        """What each column of `cell_yields` is."""
        t, pieces = self.tables, self.tables.pieces
        samples = np.repeat(pieces["sample"].astype(int), pieces["n_bins"])
        offsets = np.repeat(
            pieces["first_bin"].astype(int) - pieces["first_cell"], pieces["n_bins"]
        )
        order = np.argsort(samples, kind="stable")
        return Cells(order, samples[order], order + offsets[order], t.cell_scale[order])

    @cached_property
    def _cell_columns(self) -> Array:
        return np.argsort(self.cells.position).astype(np.uint32)

    def yields(self, points: Array) -> Array:
        """The total yield ν of each bin, before the floor at zero."""
        return self._evaluate(YIELDS, "yields", self.tables.columns, self.observed, points)

    def cell_yields(self, points: Array) -> Array:
        """The yield of each of `cells`.

        A `StatShift` is shared out in proportion to the samples' variances.
        """
        return self._evaluate(YIELDS, "by_rate", self._cell_columns, self.observed, points)

    def templates(self, point: Array) -> Array:
        """Each cell after its morphs and its floor, in the tables' order; 0 if it has neither."""
        in_place = np.arange(len(self.tables.nominal), dtype=np.uint32)
        return self._evaluate(YIELDS, "template", in_place, self.observed, point)

    def expected(self, points: Array) -> Array:
        """The mean data set: floored yields (zero in dropped bins), then auxiliary data."""
        yields = self.yields(points)
        counts = np.where(yields > NO_YIELD, yields, 0) * self.tables.exposure
        return np.concatenate([counts, points[..., self.constrained] * self._tau], axis=-1)

    def deviance(self, data: Array, points: Array) -> Array:
        """D, for as many data sets as points, or for one of either and many of the other."""
        return self._evaluate(DEVIANCE, "total", self.tables.columns, data, points)[..., 0]

    def gradient(self, data: Array, points: Array) -> Array:
        """∂D/∂θ."""
        return self._evaluate(GRADIENT, "gradient", self.tables.model_index, data, points)

    def linearised(self, point: Array) -> Metric:
        """A metric of plain numbers that holds ∂ν/∂θ at `point`, and is otherwise empty."""
        state, _, own = self.scratch
        self.yields(point)
        evaluate.linearise(self.tables, state, own)
        empty = Metric(*(np.zeros(array.shape) for array in own))
        empty.rows[:], empty.local[:] = own.rows["lanes"][..., 0], own.local["lanes"][..., 0]
        return empty

    def slopes(self, point: Array) -> tuple[Array, Array]:
        """∂ν/∂θ in the tables' order: [bin, shared parameter], and each local one's in its bin."""
        metric = self.linearised(point)
        rows = metric.rows if len(metric.weight) <= self.tables.n_shared else metric.rows.T
        return rows[: self.n_bins], metric.local

    def jacobian(self, point: Array) -> Array:
        """∂ν/∂θ as [bin, parameter], with zeros for the parameters that are not fitted."""
        t, (shared, local) = self.tables, self.slopes(point)
        jacobian = np.zeros((self.n_bins, len(self.nominal)))
        jacobian[:, : t.n_shared] = shared
        jacobian[t.local_bins, range(t.n_shared, t.n_fitted)] = local
        return jacobian[:, self.position]

    def column_information(self, point: Array, least_count: float) -> Array:
        """1/variance of each column's estimate of ν or θ, with `least_count` added to means."""
        variance = np.where(
            self.is_count, np.abs(self.expected(point)) + least_count, self.width**2
        )
        return np.concatenate([self.tables.exposure, self._tau]) ** 2 / variance

    def _evaluate(self, goal: int, name: str, columns: Array, data: Array, points: Array) -> Array:
        """The array `name` of the `State`, for each data set and point, in the given columns."""
        state, search, _ = self.scratch
        source = getattr(state, name)
        shape = np.broadcast_shapes(np.shape(data)[:-1], np.shape(points)[:-1])
        inputs = as_rows(data, len(self.observed)), as_rows(points, len(self.nominal))
        output = np.empty((math.prod(shape), len(source)))
        evaluate.evaluate(
            self.tables, state, search.rows, goal, SOFTNESS, *inputs, source, columns, output
        )
        return output.reshape(*shape, len(source))


def as_rows(array: Array, width: int) -> Array:
    """`array` as the kernels take it. They check no index, so the width is checked here."""
    if np.shape(array)[-1] != width or np.ndim(array) > 2:
        raise ValueError(f"expected rows of {width} numbers, but got the shape {np.shape(array)}")
    return np.require(np.atleast_2d(array), float, ["C", "W"])
