"""Sources of toys far out in a tail, for importance sampling.

A hypothesis is tilted by exp(t × slope · data), where the slope is that of the statistic. That
is the likeliest way for it to give a large statistic. The tilt only sets where toys are thrown:
their weights keep every estimate right, whatever it is.
"""

import numpy as np

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.restarts import Restarts
from sheltie.inference.statistics import Profile
from sheltie.model import Array

FARTHEST = 37.0  # standard deviations; beyond, probabilities underflow
LARGEST_TILT = 30.0
RUNGS = np.append(0, np.geomspace(5e-3, 1, 40))
ADJUSTMENTS = 3


def signal_slope(analysis: Analysis, profile: Profile, mu: float) -> Array:
    """The direction in which the statistic finds `profile`'s data set more like a signal.

    It is ∂/∂data of ln L(μ) − ln L(0), at the two fits that the statistic compares.
    """
    statistic, likelihood = analysis.statistic, analysis.likelihood
    if statistic.name == "lep":
        points = statistic.nominal_points(np.array([0, mu]))
    else:
        points = profile.at([0.0, mu]).points
    without, with_signal = likelihood.expected(points)
    log_ratio = np.log(np.maximum(with_signal, 1e-12) / np.maximum(without, 1e-12))
    slope = np.where(likelihood.is_count, log_ratio, (with_signal - without) / likelihood.width**2)
    slope[analysis.ensemble.n_random :] = 0
    return slope


class Ladder:
    """The tilts of the hypothesis at `point` along `slope`, by their distance from it.

    The distance is √(2 × Kullback–Leibler divergence): in standard deviations, for a Gaussian.
    """

    def __init__(self, analysis: Analysis, point: Array, slope: Array) -> None:
        self.analysis, self.point, self.slope = analysis, point, slope
        self._at_centre = self._rungs(np.zeros(len(analysis.ensemble.priors)), 0.0)

    def source(self, distance: float) -> Source:
        """The source at `distance`, or as far as the counts allow.

        Drawn parameters move too. As that changes the counts, the two are adjusted in turn.
        """
        amounts, distances, pull = self._at_centre
        amount = float(np.interp(distance, distances, amounts))
        for _ in range(ADJUSTMENTS if len(pull) else 0):
            amounts, distances, pull = self._rungs(amount * pull, amount)
            amount = float(np.interp(distance, distances, amounts))
        return Source(self.point, self._tilt(amount), amount * pull)

    def distance_to(self, q: float, mu: float, sign: int) -> float:
        """How far out typical toys have `sign` × statistic ≥ `sign` × `q`."""
        analysis, previous = self.analysis, (0.0, -np.inf)
        path, none_drawn = analysis.hypotheses([0.0, mu]), np.zeros(0, int)
        farthest = min(FARTHEST, self._at_centre[1][-1])
        for first in np.arange(0, farthest, 8.0):
            distances = np.minimum(first + np.arange(8.0), farthest)
            data = np.array([analysis.ensemble.means(self.source(d)) for d in distances])
            starts = np.tile(self.point, (len(data), 1))
            needed = np.ones((len(data), 1), bool)
            values, _ = analysis.statistic.of_toys(
                data, starts, self.point, path, needed, none_drawn, Restarts.none()
            )
            for distance, value in zip(distances, sign * values[:, 0], strict=True):
                if value >= sign * q:
                    share = (value - sign * q) / (value - previous[1])
                    return float(distance - share * (distance - previous[0]))
                previous = (distance, value)
        return float(farthest)

    def _tilt(self, amount: float) -> Array:
        tilt = amount * self.slope
        return np.where(self.analysis.likelihood.is_count, np.minimum(tilt, LARGEST_TILT), tilt)

    def _rungs(self, shift: Array, amount: float) -> tuple[Array, Array, Array]:
        """Amounts t, their distances, and the shift per unit t, near a given shift and amount."""
        likelihood, ensemble, slope = self.analysis.likelihood, self.analysis.ensemble, self.slope
        point = ensemble.points(self.point, ensemble.priors.values(shift))
        means, is_count = ensemble.asimov(point), likelihood.is_count
        growth = np.expm1(np.minimum(amount * slope, LARGEST_TILT)) / amount if amount else slope
        pull = self._pull(point, shift, growth[: likelihood.n_bins])
        gaussian = np.sum((slope * likelihood.width)[~is_count] ** 2) + np.sum(pull**2)

        is_filled = is_count & (means > 0)
        means, slope = means[is_filled], slope[is_filled]
        sigma = np.sqrt(gaussian + np.sum(means * slope**2)) + 1e-30
        most = min(1.5 * FARTHEST / sigma, LARGEST_TILT / (np.abs(slope).max(initial=0) + 1e-30))
        amounts = RUNGS * most
        tilts = amounts[:, None] * slope
        divergence = np.einsum("ab,b->a", (tilts - 1) * np.expm1(tilts) + tilts, means)
        distances = np.sqrt(2 * np.maximum(divergence, 0) + amounts**2 * gaussian)
        # Emptying the bins takes a finite distance, and a source should stop short of that.
        is_useful = distances <= 0.97 * distances[-1]
        return amounts[is_useful], distances[is_useful], pull

    def _pull(self, point: Array, shift: Array, per_bin: Array) -> Array:
        """∂(`per_bin` · ν)/∂(the standard normal number behind each drawn parameter)."""
        likelihood, priors = self.analysis.ensemble.likelihood, self.analysis.ensemble.priors
        if not len(priors):
            return shift
        # On the counts ν (1 + ε per_bin), the deviance has the gradient −2ε Jᵀ per_bin.
        epsilon = 0.5 / (np.abs(per_bin).max() + 1e-30)
        data = likelihood.expected(point)
        data[: len(per_bin)] *= 1 + epsilon * per_bin
        by_value = likelihood.gradient(data, point)[priors.indices] / (-2 * epsilon)
        return by_value * (priors.values(shift + 0.5) - priors.values(shift - 0.5))
