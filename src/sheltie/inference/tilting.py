"""Sources of toys far out in a tail, for importance sampling.

A hypothesis is tilted by exp(t × slope · data), where the slope is that of the statistic. That
is the likeliest way for it to give a large statistic. The tilt only sets where toys are thrown:
their weights keep every estimate right, whatever it is.
"""

import numpy as np

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.statistics import Profile
from sheltie.model import Array

FARTHEST = 37.0  # standard deviations; beyond, probabilities underflow
LARGEST_TILT = 30.0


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
        likelihood, ensemble = analysis.likelihood, analysis.ensemble
        means, is_count = ensemble.asimov(point), likelihood.is_count
        self.pull = self._pull_on_drawn_parameters(means)
        gaussian = np.sum((slope * likelihood.width)[~is_count] ** 2) + np.sum(self.pull**2)
        sigma = np.sqrt(gaussian + np.sum((means * slope**2)[is_count])) + 1e-30
        most = LARGEST_TILT / (np.abs(slope[is_count & (means > 1e-30)]).max(initial=0) + 1e-30)
        self._amounts = np.append(0, np.geomspace(1e-3, 1, 120) * min(1.5 * FARTHEST / sigma, most))
        tilts = np.minimum(self._amounts[:, None] * slope[is_count], LARGEST_TILT)
        divergence = np.einsum("ab,b->a", tilts * np.exp(tilts) - np.expm1(tilts), means[is_count])
        self._distances = np.sqrt(2 * np.maximum(divergence, 0) + self._amounts**2 * gaussian)

    def source(self, distance: float) -> Source:
        """The source at `distance`, or as far as the counts allow."""
        # Emptying a bin takes a finite distance, and a source should stop short of that.
        distance = min(distance, 0.9 * self._distances[-1])
        amount = np.interp(distance, self._distances, self._amounts)
        tilt = amount * self.slope
        is_count = self.analysis.likelihood.is_count
        return Source(
            self.point, np.where(is_count, np.minimum(tilt, LARGEST_TILT), tilt), amount * self.pull
        )

    def distance_to(self, q: float, mu: float, sign: int) -> float:
        """How far out typical toys have `sign` × statistic ≥ `sign` × `q`."""
        analysis, previous = self.analysis, (0.0, -np.inf)
        path = analysis.hypotheses([0.0, mu])
        farthest = min(FARTHEST, 0.9 * self._distances[-1])
        for first in np.arange(0, farthest, 8.0):
            distances = np.minimum(first + np.arange(8.0), farthest)
            data = np.array([analysis.ensemble.means(self.source(d)) for d in distances])
            starts = np.tile(self.point, (len(data), 1))
            needed = np.ones((len(data), 1), bool)
            values = (
                sign * analysis.statistic.of_toys(data, starts, self.point, path, needed)[0][:, 0]
            )
            for distance, value in zip(distances, values, strict=True):
                if value >= sign * q:
                    share = (value - sign * q) / (value - previous[1])
                    return float(distance - share * (distance - previous[0]))
                previous = (distance, value)
        return float(farthest)

    def _pull_on_drawn_parameters(self, means: Array) -> Array:
        """∂(slope · counts)/∂(the standard normal number behind each drawn parameter)."""
        ensemble, n_bins = self.analysis.ensemble, self.analysis.likelihood.n_bins
        likelihood, priors = ensemble.likelihood, ensemble.priors
        if not len(priors):
            return np.zeros(0)
        # On the counts ν (1 + ε slope), the deviance has the gradient −2ε Jᵀ slope.
        epsilon = 0.5 / (np.abs(self.slope[:n_bins]).max() + 1e-30)
        data = likelihood.expected(self.point)
        data[:n_bins] *= 1 + epsilon * self.slope[:n_bins]
        by_value = likelihood.gradient(data, self.point)[priors.indices] / (-2 * epsilon)
        step = np.full(len(priors), 0.5)
        return by_value * (priors.values(step) - priors.values(-step))
