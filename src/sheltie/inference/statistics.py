"""The test statistics, on data and Asimov sets and on batches of toys.

With D(μ) the deviance minimised over the nuisances, and μ̂ the best fit:

    qtilde, q   D(μ) − D(μ̂) if μ̂ < μ, else 0; qtilde keeps μ̂ ≥ 0
    q0          D(0) − D(μ̂), with μ̂ ≥ 0
    tevatron    D(μ) − D(0)
    lep         the same, with the nuisances at nominal
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sheltie.engine import Fits, Fitter, Likelihood
from sheltie.engine.minimiser.restarts import find_minima
from sheltie.errors import ComputationError
from sheltie.inference.methods import StatisticName
from sheltie.inference.restarts import Restarts
from sheltie.model import Array

TIE = 1e-4  # values of a statistic that are this close count as equal; fits are 100 times finer
FAR_ABOVE = 10
NEARLY_AS_LOW = 1.0  # in deviance
ROUNDING = 1e-12  # of a deviance; its square root would show as a Z that is not quite zero


class Statistic:
    """One of the statistics, for one likelihood."""

    def __init__(self, likelihood: Likelihood, name: StatisticName) -> None:
        assert likelihood.poi is not None
        self.name, self.likelihood, self.poi = name, likelihood, likelihood.poi
        self.fitter = Fitter(likelihood, (-math.inf if name == "q" else 0.0, math.inf))
        self.is_ratio_of_hypotheses = name in ("tevatron", "lep")

    def nominal_points(self, mus: Array) -> Array:
        """The nominal point at each of `mus`."""
        points = np.tile(self.likelihood.nominal, (len(mus), 1))
        points[:, self.poi] = mus
        return points

    def at_nominal(self, data: Array, mus: Array) -> Array:
        """The ``lep`` statistic, as [data set, μ]."""
        points = self.nominal_points(np.append(0.0, mus))
        deviance = np.transpose([self.likelihood.deviance(data, point) for point in points])
        return deviance[..., 1:] - deviance[..., :1]

    def from_fits(self, mus: Array, conditional: Array, reference: Fits) -> Array:
        """The statistic from the deviance at `mus`, and the fit that it is measured against."""
        difference = conditional - reference.deviance
        if self.is_ratio_of_hypotheses:
            return difference
        return np.where(reference.points[:, self.poi] > mus, 0, np.maximum(difference, 0))

    def of_toys(
        self,
        data: Array,
        starts: Array,
        around: Array,
        path: Array,
        needed: Array,
        drawn: Array,
        restarts: Restarts,
    ) -> tuple[Array, Array]:
        """The statistic as [toy, μ], and whether a fit behind it failed.

        `path` has the hypotheses' points: the background's, then one for each μ, rising. A toy's
        free fit begins at its row of `starts`. A fit at fixed μ begins at that hypothesis, but
        with the toy's own values of the `drawn` parameters. Beginning where the free fit ended
        would be quicker, but its rare false minima would swamp a small tail. Entries that are
        not `needed` are left at zero.
        """
        poi, fitter, mus = self.poi, self.fitter, path[1:, self.poi]
        if self.name == "lep":
            return self.at_nominal(data, mus), np.zeros(needed.shape, bool)
        if self.name in ("qtilde", "q"):
            # Any μ̂ above the tested μ gives zero, so a fit need not follow it to infinity.
            fitter = fitter.with_poi_bounds(fitter.lower[poi], FAR_ABOVE * mus[-1])

        def fit_at(point: Array, toys: Array) -> Fits:
            own = np.tile(point, (len(toys) if len(drawn) else 1, 1))
            if len(drawn):
                own[:, drawn] = starts[np.ix_(toys, drawn)]
            return restarts.fit(fitter, data, own, rows=toys, held=poi, around=point)

        if self.name == "tevatron":
            reference = fit_at(path[0], np.arange(len(data)))
        else:
            reference = restarts.fit(
                fitter, data, starts, rows=np.arange(len(data)), held=None, around=around
            )

        deviance, failed = np.full(needed.shape, -np.inf), np.zeros(needed.shape, bool)
        for k, point in enumerate(path[:1] if self.name == "q0" else path[1:]):
            mu_hat = reference.points[:, poi]
            is_open = mu_hat > 0 if self.name == "q0" else mu_hat < point[poi]
            if not len(toys := np.flatnonzero(needed[:, k] & is_open)):
                continue
            fits = fit_at(point, toys)
            deviance[toys, k], failed[toys, k] = fits.deviance, ~fits.converged
            beaten = fits.deviance < reference.deviance[toys] - TIE
            if beaten.any() and not self.is_ratio_of_hypotheses:
                again = fitter.fit(data, fits.points[beaten], rows=toys[beaten])
                reference.keep_lower(toys[beaten], again)

        tested = np.array([math.inf]) if self.name == "q0" else mus
        values = self.from_fits(tested[:, None], deviance.T, reference).T
        return np.where(needed, values, 0), failed | ~reference.converged[:, None]


class Profile:
    """The fits to one data or Asimov set, each done once and with restarts.

    Given the point of a `valley`, all fits only descend from there.
    """

    def __init__(
        self, statistic: Statistic, data: Array, label: str, valley: Array | None = None
    ) -> None:
        self.statistic, self.data, self.label, self.valley = statistic, data, label, valley
        # By μ, or None for the free fit: a second minimum that is nearly as low.
        self.rivals: dict[float | None, Array] = {}
        self._conditional: dict[float, Fits] = {}

    def at(self, mus: Array | list[float]) -> Fits:
        """The conditional fits at `mus`."""
        statistic = self.statistic
        if new := [mu for mu in dict.fromkeys(mus) if mu not in self._conditional]:
            fits = self._fit(statistic.nominal_points(np.array(new)), new)
            for k, mu in enumerate(new):
                self._conditional[mu] = self._checked(
                    fits.select(slice(k, k + 1)), f"at μ = {mu:g}"
                )
        return Fits(*map(np.concatenate, zip(*(self._conditional[mu] for mu in mus), strict=True)))

    @property
    def best(self) -> Fits:
        """The free fit. It is redone from any conditional fit that beats it."""
        lowest = min(self._conditional.values(), key=lambda f: f.deviance[0], default=self._best)
        if lowest.deviance[0] < self._best.deviance[0]:
            self._best = self._checked(
                self.statistic.fitter.fit(self.data, lowest.points, precise=True), "with μ free"
            )
        return self._best

    @cached_property
    def _best(self) -> Fits:
        fits = self._fit(self.statistic.likelihood.nominal[None], [None])
        return self._checked(fits, "with μ free")

    def _fit(self, starts: Array, mus: Sequence[float | None]) -> Fits:
        fitter, poi = self.statistic.fitter, self.statistic.poi
        held = None if mus == [None] else poi
        if self.valley is not None:
            starts = np.where(np.arange(starts.shape[1]) == held, starts, self.valley)
            return fitter.fit(self.data, starts, held=held, precise=True)
        lowest, second = find_minima(fitter, self.data, starts, held=held)
        for k in np.flatnonzero(second.deviance < lowest.deviance + NEARLY_AS_LOW).tolist():
            self.rivals[mus[k]] = second.points[k]
        return lowest

    def values(self, mus: Array) -> Array:
        """The statistic at `mus`."""
        statistic = self.statistic
        if statistic.name == "lep":
            return statistic.at_nominal(self.data, mus)
        if statistic.name == "q0":
            conditional = self.at([0.0] * len(mus)).deviance
            q0 = statistic.from_fits(np.array(math.inf), conditional, self.best)
            return np.where(q0 > ROUNDING, q0, 0.0)
        conditional = self.at(mus).deviance
        reference = self.at([0.0]) if statistic.name == "tevatron" else self.best
        return statistic.from_fits(mus, conditional, reference)

    def _checked(self, fit: Fits, which: str) -> Fits:
        if not fit.converged[0]:
            raise ComputationError(
                f"the fit to {self.label} {which} did not converge; `sheltie inspect` lists "
                "what usually spoils fits"
            )
        return fit
