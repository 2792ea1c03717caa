"""Fitting batches of data sets: quick stages first, and careful ones for the fits that remain."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
lazy from iminuit import Minuit

from sheltie.engine.kernels import evaluate
from sheltie.engine.kernels.metric import RIGID
from sheltie.engine.kernels.scratch import Metric
from sheltie.engine.likelihood import SOFTNESS, Likelihood, as_rows
from sheltie.engine.minimiser.minimise import TOLERANCE, Batch, Stage, minimise
from sheltie.engine.minimiser.strategy import FINE_TOLERANCE, ROUGH_TOLERANCE, Strategy, flat_sides
from sheltie.model import Array

METRICS_KEPT = 24  # enough for the hypotheses that a limit tests at once
COSTLY_METRIC = 20  # gradients; then even a metric from the nominal point beats Newton steps
LARGEST_FOR_IMINUIT = 1000  # parameters; its work grows with their cube
MOST_FOR_IMINUIT = 8  # more failures in a batch point to a problem that iminuit would share


class Fits(NamedTuple):
    """The outcome of a batch of fits."""

    points: Array  # [fit, parameter]
    deviance: Array  # [fit]
    converged: Array  # [fit]

    @classmethod
    def joined(cls, parts: Sequence[Fits]) -> Fits:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: Array | list[int]) -> Fits:
        return Fits(*(column[which] for column in self))

    def keep_lower(self, which: Array, others: Fits) -> None:
        """Replace the fits listed in `which` by `others`, where these converged and are lower."""
        is_lower = others.deviance < self.deviance[which] - TOLERANCE
        better = others.converged & (is_lower | ~self.converged[which])
        for column, other in zip(self, others, strict=True):
            column[which[better]] = other[better]


class Fitter:
    """Minimises a likelihood within the parameters' bounds; μ has `poi_bounds` instead."""

    def __init__(
        self, likelihood: Likelihood, poi_bounds: tuple[float, float] = (0.0, math.inf)
    ) -> None:
        self.likelihood = likelihood
        self.tables = t = likelihood.tables
        self._set_bounds({} if likelihood.poi is None else {likelihood.poi: poi_bounds})
        self._strategy = Strategy(likelihood)
        self.gradient_cost = self._strategy.gradient_cost
        self._flat_sides = flat_sides(t)
        self._metrics: dict[bytes, Metric] = {}

    def within(self, bounds: Mapping[int, tuple[float, float]]) -> Fitter:
        """A cheap copy in which some parameters have other `bounds`. Equal ends hold one."""
        if not bounds:
            return self
        other = copy.copy(self)
        other._set_bounds(bounds)
        return other

    def _set_bounds(self, bounds: Mapping[int, tuple[float, float]]) -> None:
        likelihood, parameters = self.likelihood, self.tables.parameters.copy()
        for p, ends in bounds.items():
            row = likelihood.position[p]
            parameters["lower"][row], parameters["upper"][row] = ends
        self.tables = likelihood.tables._replace(parameters=parameters)
        self.lower = parameters["lower"][likelihood.position]
        self.upper = parameters["upper"][likelihood.position]

    def fit(
        self,
        data: Array,
        starts: Array,
        *,
        rows: Array | None = None,
        held: int | Array | None = None,
        around: Array | None = None,
        precise: bool = False,
        optional: Array | bool = False,
    ) -> Fits:
        """Descend from each of `starts` on the matching row of `data`. One row may serve for all.

        Args:
            rows: The rows of `data` to fit, which saves a copy.
            held: A parameter that stays at its start, or one for each fit with −1 for none.
            around: A point near most results, such as the one at which toys were thrown. It
                makes large batches much faster.
            precise: Aim for `FINE_TOLERANCE`.
            optional: For each fit, whether to give it up if it proves hard.
        """
        batch = self._batch(data, starts, rows, held)
        is_near = around is not None or self._strategy.cost_ratio > COSTLY_METRIC
        if around is None and len(batch.points) and self._strategy.cost_ratio > 1:
            around = self.likelihood.nominal
        shared = None if around is None else self._shared_metric(around, held)
        optional = np.broadcast_to(optional, len(batch.points))
        fits = self._descend(batch, shared, is_near, precise, optional)
        for parameter, value in self._flat_sides:
            which = np.flatnonzero(batch.held != self.likelihood.position[parameter])
            again = Batch(batch.data, *(column[which] for column in batch[1:]))
            again.points[:, parameter] = value
            fits.keep_lower(
                which, self._descend(again, None, False, precise, fits.converged[which])
            )
        return fits

    def estimate(
        self, data: Array, starts: Array, *, rows: Array, held: int | Array | None, around: Array
    ) -> Fits:
        """A few quick steps of `fit`, which only tell roughly where it would end."""
        batch = self._batch(data, starts, rows, held)
        stage = self._strategy.rough_stage()
        self._run(batch, np.arange(len(rows)), [stage], self._shared_metric(around, held))
        still_to_fall = np.minimum(np.nan_to_num(batch.decrement, posinf=0), ROUGH_TOLERANCE) / 2
        return Fits(batch.points, batch.deviance - still_to_fall, np.ones(len(rows), bool))

    def _batch(
        self, data: Array, starts: Array, rows: Array | None, held: int | Array | None
    ) -> Batch:
        data = as_rows(data, len(self.likelihood.observed))
        starts = as_rows(starts, len(self.likelihood.nominal))
        rows = np.arange(len(data))[slice(None) if rows is None else rows]
        (n_fits,) = np.broadcast_shapes(len(rows), len(starts))
        points = np.empty((n_fits, starts.shape[1]))
        points[:] = starts
        place = np.append(self.likelihood.position, -1)[
            np.full(n_fits, -1 if held is None else held)
        ]
        return Batch(
            data, np.resize(rows, n_fits), place, points, np.empty(n_fits), np.empty(n_fits)
        )

    def _descend(
        self, batch: Batch, shared: Metric | None, is_near: bool, precise: bool, optional: Array
    ) -> Fits:
        points = batch.points
        tolerance = FINE_TOLERANCE if precise else TOLERANCE
        unfinished = np.arange(len(points))
        if shared is not None:
            stage = self._strategy.first_stage(tolerance, is_near)
            unfinished = self._run(batch, unfinished, [stage], shared)
        for attempt, stages in enumerate(self._strategy.attempts(tolerance, is_near)):
            unfinished = self._run(batch, unfinished, stages)
            if attempt or (is_near and not precise):
                unfinished = unfinished[~optional[unfinished]]
            if not len(unfinished):
                break
        if len(unfinished) <= MOST_FOR_IMINUIT:
            for fit in unfinished:
                held = int(self.tables.model_index[batch.held[fit]]) if batch.held[fit] >= 0 else -1
                points[fit] = self._ask_iminuit(batch.data[batch.data_set[fit]], points[fit], held)
            self._run(batch, unfinished, [Stage(True, 2, 60, tolerance, SOFTNESS)])
        return Fits(points, batch.deviance, batch.decrement <= TOLERANCE)

    def _run(
        self, batch: Batch, fits: Array, stages: list[Stage], shared: Metric | None = None
    ) -> Array:
        """Run `stages` on `fits`, and return those that have not converged."""
        if not len(fits):
            return fits
        state, search, own = self.likelihood.scratch
        for stage in stages:
            minimise(self.tables, state, search, own, shared or NO_METRIC, stage, batch, fits)
        # A precise fit gets Newton steps towards its finer goal, but need not reach it.
        enough = TOLERANCE if shared is None else stages[-1].tolerance
        return fits[~(batch.decrement[fits] <= enough)]

    def _shared_metric(self, point: Array, held: int | Array | None) -> Metric:
        """Twice the Fisher information at `point`, factorised."""
        is_held = self.lower == self.upper
        if isinstance(held, int | np.integer):
            is_held[held] = True
        key = point.tobytes() + is_held.tobytes()
        if (metric := self._metrics.get(key)) is not None:
            return metric
        likelihood, n_bins = self.likelihood, self.likelihood.n_bins
        # Half an event is added, since a toy may fill a bin that is all but empty here.
        curvature = 2 * likelihood.column_information(point, least_count=0.5)
        metric = likelihood.linearised(point)
        metric.weight[:n_bins] = curvature[:n_bins]
        metric.diagonal[self.tables.constraints["parameter"]] = curvature[n_bins:]
        metric.diagonal[is_held[self.tables.model_index[: self.tables.n_fitted]]] = RIGID
        evaluate.factorise_shared(self.tables, metric)
        if len(self._metrics) >= METRICS_KEPT:
            self._metrics.clear()
        self._metrics[key] = metric
        return metric

    def minuit(self, data: Array, start: Array, held: int = -1) -> Minuit:
        """The same fit as an `iminuit.Minuit`, with the parameters' names and bounds."""
        likelihood = self.likelihood
        minuit = Minuit(
            lambda point: float(likelihood.deviance(data, point)),
            start,
            grad=lambda point: likelihood.gradient(data, point),
            name=[parameter.name for parameter in likelihood.model.parameters],
        )
        minuit.errordef, minuit.fixed = Minuit.LEAST_SQUARES, True
        for p in likelihood.fitted[likelihood.fitted != held].tolist():
            minuit.fixed[p], minuit.limits[p] = False, (self.lower[p], self.upper[p])
        return minuit

    def _ask_iminuit(self, data: Array, start: Array, held: int) -> Array:
        if not 0 < np.sum(self.likelihood.fitted != held) <= LARGEST_FOR_IMINUIT:
            return start
        minuit = self.minuit(data, start, held)
        minuit.strategy, minuit.tol = 0, 1e-4
        point = np.array(minuit.migrad(ncall=2000, iterate=1).values)
        before, after = self.likelihood.deviance(data, np.array([start, point]))
        return point if after < before else start


NO_METRIC = Metric(
    *(np.zeros((0,) * (2 if f in ("rows", "cholesky") else 1)) for f in Metric._fields)
)
