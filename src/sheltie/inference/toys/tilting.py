"""Sources of toys far out in a tail, for importance sampling.

A hypothesis is tilted by exp(t × slope · data), where the slope is that of the statistic. That
is the likeliest way for it to give a large statistic. The tilt only sets where toys are thrown:
their weights keep every estimate right, whatever it is.
"""

import math
from dataclasses import replace

import numpy as np

from sheltie.inference.ensemble import Ensemble, Source
from sheltie.inference.restarts import Restarts
from sheltie.inference.toys.blocks import Test
from sheltie.inference.toys.work import BlockWork
from sheltie.model import Array

FARTHEST = 37.0  # standard deviations; beyond, probabilities underflow
LARGEST_TILT = 30.0  # of a count's logarithm, which keeps its mean finite
STEPS = np.append(0, np.geomspace(5e-3, 1, 40))  # of the tilt, as shares of the largest
ADJUSTMENTS = 3  # of the tilt and the drawn parameters to each other
AT_ONCE = 8  # typical toys, one standard deviation apart, that are fitted together


class Tilts:
    """The tilts of the hypothesis at `point` along `slope`, by their distance from it.

    The distance is √(2 × Kullback–Leibler divergence): in standard deviations, for a Gaussian.
    """

    def __init__(self, ensemble: Ensemble, point: Array, slope: Array) -> None:
        self.ensemble, self.point, self.slope = ensemble, point, slope
        self._at_centre = self._steps(np.zeros(len(ensemble.priors)), 0.0)

    def source(self, distance: float) -> Source:
        """The source at `distance`, or as far as the counts allow.

        Drawn parameters move too. As that changes the counts, the two are adjusted in turn.
        """
        amounts, distances, pull = self._at_centre
        amount = float(np.interp(distance, distances, amounts))
        for _ in range(ADJUSTMENTS if len(pull) else 0):
            amounts, distances, pull = self._steps(amount * pull, amount)
            amount = float(np.interp(distance, distances, amounts))
        return Source(self.point, self._tilt(amount), amount * pull)

    def distance_to(self, q: float, work: BlockWork, test: Test) -> float:
        """How far out typical toys have a statistic at least as extreme as `q`."""
        sign, previous = work.statistic.sign, (0.0, -np.inf)
        farthest = min(FARTHEST, self._at_centre[1][-1])
        quick = replace(work, restarts=Restarts.none())
        for first in range(0, math.ceil(farthest), AT_ONCE):
            distances = np.minimum(first + np.arange(AT_ONCE), farthest)
            sources = [self.source(distance) for distance in distances]
            data = np.array([self.ensemble.means(source) for source in sources])
            values = quick.values_for(test, data)
            for distance, value in zip(distances, sign * values, strict=True):
                if value >= sign * q:
                    share = (value - sign * q) / (value - previous[1])
                    return float(distance - share * (distance - previous[0]))
                previous = (distance, value)
        return float(farthest)

    def _tilt(self, amount: float) -> Array:
        tilt = amount * self.slope
        return np.where(self.ensemble.likelihood.is_count, np.minimum(tilt, LARGEST_TILT), tilt)

    def _steps(self, shift: Array, amount: float) -> tuple[Array, Array, Array]:
        """Amounts t, their distances, and the shift per unit t, near a given shift and amount."""
        likelihood, ensemble, slope = self.ensemble.likelihood, self.ensemble, self.slope
        point = ensemble.points(self.point, ensemble.priors.values(shift))
        means, is_count = ensemble.asimov(point), likelihood.is_count
        growth = np.expm1(np.minimum(amount * slope, LARGEST_TILT)) / amount if amount else slope
        pull = self._pull(point, shift, growth[: likelihood.n_bins])
        gaussian = np.sum((slope * likelihood.width)[~is_count] ** 2) + np.sum(pull**2)

        is_filled = is_count & (means > 0)
        means, slope = means[is_filled], slope[is_filled]
        sigma = np.sqrt(gaussian + np.sum(means * slope**2)) + 1e-30
        most = min(1.5 * FARTHEST / sigma, LARGEST_TILT / (np.abs(slope).max(initial=0) + 1e-30))
        amounts = STEPS * most
        tilts = amounts[:, None] * slope
        divergence = np.einsum("ab,b->a", (tilts - 1) * np.expm1(tilts) + tilts, means)
        distances = np.sqrt(2 * np.maximum(divergence, 0) + amounts**2 * gaussian)
        # Emptying the bins takes a finite distance, and a source should stop short of that.
        is_useful = distances <= 0.97 * distances[-1]
        return amounts[is_useful], distances[is_useful], pull

    def _pull(self, point: Array, shift: Array, per_bin: Array) -> Array:
        """∂(`per_bin` · ν)/∂(the standard normal number behind each drawn parameter)."""
        likelihood, priors = self.ensemble.likelihood, self.ensemble.priors
        if not len(priors):
            return shift
        # On the counts ν (1 + ε per_bin), the deviance has the gradient −2ε Jᵀ per_bin.
        epsilon = 0.5 / (np.abs(per_bin).max() + 1e-30)
        data = likelihood.expected(point)
        data[: len(per_bin)] *= 1 + epsilon * per_bin
        by_value = likelihood.gradient(data, point)[priors.indices] / (-2 * epsilon)
        return by_value * (priors.values(shift + 0.5) - priors.values(shift - 0.5))
