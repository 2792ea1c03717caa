"""The deviance with one parameter held and all others fitted: intervals, scans and impacts."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from sheltie.engine import Fits
from sheltie.engine.minimiser.restarts import N_STARTS
from sheltie.inference.fit.best_fit import BestFit
from sheltie.inference.fit.curvature import Curvature
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.notes import at_range_ends
from sheltie.inference.profile import Profile
from sheltie.model import Array

BATCH_NUMBERS = 500_000  # parameters of all fits in a batch, which bounds its memory
LEAST_BATCH = 32  # fits; fewer would leave lanes of the engine idle
MANY_PARAMETERS, MANY_SLOPES = 500, 20_000  # beyond either, restarts and all impacts are too slow
CLEARLY_LOWER = 1e-3  # by this much a conditional fit must beat the free one
CROSSING_TOLERANCE = 1e-4  # in √ΔD, so in standard deviations
NARROWEST = 1e-5  # of its distance; a bracket this narrow holds a jump of the profile
MOST_GROWTH = 4  # of the distance in one step, since a flat profile would send Newton's far away
MOST_STEPS = 40  # enough to grow to `FARTHEST`, and then to bisect to `NARROWEST`
FARTHEST = 1e7  # first steps; beyond this an interval counts as open


class Profiled(NamedTuple):
    """What is kept of each conditional fit."""

    rise: Array  # ΔD above the best fit
    slope: Array  # of ΔD in the held parameter
    mu: Array


class Crossings(NamedTuple):
    """Where profiles reach their levels. An end at a bound, which may be infinite, is `is_cut`."""

    values: Array
    is_cut: Array


class Profiler:
    """Conditional fits in batches, each started where the covariance predicts its result.

    It counts the fits that fail.
    """

    def __init__(self, best: BestFit, curvature: Curvature) -> None:
        self.best, self.curvature = best, curvature
        self.widths = np.where(curvature.has_error, curvature.observed.errors, curvature.scale)
        t, n_bins = best.likelihood.tables, best.likelihood.n_bins
        self.is_large = t.n_fitted > MANY_PARAMETERS or n_bins * t.n_shared > MANY_SLOPES
        self.n_fits = self.n_failed = 0
        self.profile = Profile(best.fitter, best.likelihood.observed)
        self.profile.known[FREE] = Fits(
            np.array([best.point]), np.array([best.deviance]), np.ones(1, bool)
        )
        self.at_range_ends: set[str] = set()  # in any fit with μ held

    @property
    def lower_point(self) -> Array | None:
        """A minimum below the best fit, if a conditional fit has led to one."""
        (point,), (deviance,), _ = self.profile.known[FREE]
        return point if deviance < self.best.deviance - CLEARLY_LOWER else None

    def at(self, held: Array, values: Array) -> Profiled:
        """Fit with each of the parameters `held` at the matching one of `values`.

        Fits at a given μ are restarted as for a limit, unless the model is large. The others
        stay in the best fit's valley.
        """
        columns = np.empty((3, len(held)))
        size = max(BATCH_NUMBERS // (self.widths.size + 1), LEAST_BATCH)
        is_restarted = (held == self.best.likelihood.poi) & (not self.is_large)
        for restart in (False, True):
            fits = np.flatnonzero(is_restarted == restart)
            for batch in map(
                list, batched(fits, size // N_STARTS if restart else size, strict=False)
            ):
                columns[:, batch] = self._fit(held[batch], values[batch], restart)
        return Profiled(*columns)

    def crossings(self, held: Array, sigmas: Array) -> Crossings:
        """For each parameter `held`, where ±√ΔD reaches `sigmas`, whose sign gives the side.

        All take Newton steps in √ΔD together, since the slope of a profile is the gradient at its
        conditional fit. A step that leaves the bracket is replaced by bisection.
        """
        fitter, centre = self.best.fitter, self.best.point[held]
        side, level = np.sign(sigmas), np.abs(sigmas)
        bound = np.where(side > 0, fitter.upper[held], fitter.lower[held])
        room, first_step = np.abs(bound - centre), level * self.widths[held]
        distance = np.minimum(first_step, room)
        inside, outside = np.zeros(len(held)), np.full(len(held), np.inf)
        is_cut, is_open = np.zeros(len(held), bool), np.ones(len(held), bool)
        for _ in range(MOST_STEPS):
            if not (k := np.flatnonzero(is_open)).size:
                break
            here = distance[k]
            profile = self.at(held[k], centre[k] + side[k] * here)
            height = np.sqrt(np.maximum(profile.rise, 0))
            excess = height - level[k]
            inside[k], outside[k] = np.where(excess < 0, (here, outside[k]), (inside[k], here))
            is_cut[k] = (excess < 0) & (here >= np.minimum(room[k], FARTHEST * first_step[k]))
            is_found = np.abs(excess) < CROSSING_TOLERANCE
            is_open[k] = ~(is_cut[k] | is_found | (outside[k] - inside[k] <= NARROWEST * here))

            newton = here - 2 * height * excess / np.maximum(side[k] * profile.slope, 1e-100)
            is_bracketed = (inside[k] < newton) & (newton < outside[k])
            middle = (inside[k] + outside[k]) / 2
            proposal = np.minimum(np.where(is_bracketed, newton, middle), MOST_GROWTH * here)
            distance[k] = np.where(is_open[k], np.minimum(proposal, room[k]), here)
        self.n_failed += int(is_open.sum())
        return Crossings(np.where(is_cut, bound, centre + side * distance), is_cut)

    def _fit(self, held: Array, values: Array, restart: bool) -> Array:
        likelihood, around = self.best.likelihood, None if restart else self.best.point
        data, each = likelihood.observed, np.arange(len(held))
        hypotheses = [Hypothesis.of({p: value}) for p, value in zip(held, values, strict=True)]
        fits = self.profile.search(hypotheses, self._starts(held, values), around=around)
        self.n_fits += len(held)
        self.n_failed += int(np.sum(~fits.converged))
        self.at_range_ends.update(
            at_range_ends(self.best.fitter, fits.points[held == likelihood.poi])
        )
        slope = likelihood.gradient(data, fits.points)[each, held]
        mu = fits.points[:, likelihood.poi or 0]
        return np.array([fits.deviance - self.best.deviance, slope, mu])

    def _starts(self, held: Array, values: Array) -> Array:
        """θ̂ + C[:, k] (value − θ̂ₖ) / C[k, k], or θ̂ where that extrapolation does harm."""
        best, each = self.best, np.arange(len(held))
        amounts = (values - best.point[held]) / self.widths[held] ** 2
        amounts *= self.curvature.has_error[held]
        followed = best.point + amounts[:, None] * self.curvature.observed.rows(held)
        # A fixed parameter may stand outside its bounds.
        lower = np.minimum(best.fitter.lower, best.point)
        upper = np.maximum(best.fitter.upper, best.point)
        starts = np.clip([followed, np.tile(best.point, (len(held), 1))], lower, upper)
        starts[:, each, held] = values
        deviance = [best.likelihood.deviance(best.likelihood.observed, s) for s in starts]
        return np.where((deviance[0] < deviance[1])[:, None], starts[0], starts[1])
