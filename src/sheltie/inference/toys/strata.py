"""Sampling in phases: many toys are drawn, and one from each stratum of them is fitted.

Drawing a toy costs a small part of fitting it, and a predictor that is linear in the data ranks the
toys nearly as their statistic will. So they are sorted by it and cut into strata, which are narrow
near the thresholds that matter. For each hypothesis a stratum's toy is chosen with a chance in
proportion to its weight, and stands for the weight of the whole stratum. That is unbiased however
poor the predictor is. Where fits are dear, rough ones rank the chosen toys for a second choice.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sheltie.inference.toys.tally import CHANNELS, Shares
from sheltie.model import Array

# Strata crowd within so many standard deviations of a threshold, for a linear predictor and for a
# rough fit. They lean away from the tail, where a misplaced toy weighs more.
LINEAR_WIDTH, ROUGH_WIDTH, LEANING = 0.7, 0.35, 0.2
# A toy in a thousand has a statistic far from its predictor. In a wide stratum it would outweigh a
# small tail, so this share of the strata lies between there and the end of the bulk, at this score.
IN_BULK, BULK = 0.45, 1.2
COVERED = 3.0  # standard deviations; strata resolve a distribution at least this far out
KNOTS = 3  # for each stratum; enough to describe their smooth density


class Threshold(NamedTuple):
    """The value with the tail `probability` under a `hypothesis`, and its `share` of the strata."""

    hypothesis: int
    probability: float
    share: float


class Focus(NamedTuple):
    """The predictor's `slope` [column], and where strata crowd. The others are spread evenly."""

    slope: Array
    thresholds: tuple[Threshold, ...]


def own_shares(weights: Array, signs: Array) -> Shares:
    """Every toy stands for itself. Its noise is that of a Poisson number of such toys."""
    toys = np.arange(len(weights))
    channels = toys % CHANNELS
    return Shares(toys, weights, weights * signs, channels, np.bincount(channels, signs, CHANNELS))


def random_signs(n: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, 2, n) * 2.0 - 1


class Strata:
    """Up to `n` strata of toys with the given `predictor` and `weights` [hypothesis, toy]."""

    def __init__(
        self,
        focus: Focus,
        predictor: Array,
        width: float,
        weights: Array,
        n: int,
        rng: np.random.Generator,
    ) -> None:
        self.order = np.argsort(-predictor)
        self.first = _first_places(focus, weights[:, self.order], width, n)
        self.sizes = np.diff(self.first, append=len(predictor))
        # With one race for all hypotheses, they mostly choose the same toy, and share its fits.
        self._race = rng.standard_exponential(len(predictor))
        self._signs = random_signs(len(self.first) // 2, rng)
        self._channels = rng.permutation(len(self.first)) % CHANNELS

    def of_drawn(self, weights: Array, signs: Array) -> Shares:
        """The toys that stand for all that were drawn, under the hypothesis of these `weights`."""
        chosen = self._chosen(weights)
        chosen.noise[: len(self.first)] = np.add.reduceat((weights * signs)[self.order], self.first)
        counts = np.add.reduceat(signs[self.order], self.first)
        return chosen._replace(count_noise=np.bincount(self._channels, counts, CHANNELS))

    def of_chosen(self, earlier: Shares) -> Shares:
        """The toys that stand for those of an `earlier` phase, and take over their noise."""
        chosen = self._chosen(np.bincount(earlier.toys, earlier.weights, len(self.order)))
        deputy = np.empty(len(self.order), int)
        deputy[self.order] = np.repeat(chosen.toys[: len(self.first)], self.sizes)
        noise = earlier._replace(toys=deputy[earlier.toys], weights=0 * earlier.weights)
        return Shares.joined([chosen, noise])

    def _chosen(self, weights: Array) -> Shares:
        """A toy for each stratum, and then the noise of that choice: how two neighbours differ."""
        first, weights = self.first, weights[self.order]
        speed = weights / self._race
        winners = np.flatnonzero(speed == np.repeat(np.maximum.reduceat(speed, first), self.sizes))
        toys = self.order[winners[np.searchsorted(winners, first)]]
        total, squares = np.add.reduceat(weights, first), np.add.reduceat(weights**2, first)
        # Strata without weight have no toy, so they cannot be neighbours.
        filled = np.flatnonzero(total)
        pairs = filled[: len(filled) // 2 * 2].reshape(-1, 2)
        size = np.sqrt(np.maximum(total**2 - squares, 0)[pairs].mean(axis=1))
        place = pairs[:, 0] // 2
        return Shares(
            np.append(toys, toys[pairs]),
            np.append(total, np.zeros(pairs.size)),
            np.append(np.zeros(len(toys)), np.outer(size * self._signs[place], [1, -1])),
            np.append(self._channels, np.repeat(self._channels[::-1][place], 2)),
            np.zeros(CHANNELS),
            len(toys),
        )


def _first_places(focus: Focus, weights: Array, width: float, n: int) -> Array:
    """Where each stratum begins among toys in the order of their predictor, the tail's first."""
    n_toys = weights.shape[1]
    knots = np.linspace(0, n_toys - 1, min(KNOTS * n, n_toys)).astype(int)
    tails = np.cumsum(weights, axis=1)[:, knots] + 1e-300
    tails /= tails[:, -1:]
    scores = ndtri(np.minimum(tails, 1 - 1e-4))  # [hypothesis, knot]
    places = [np.searchsorted(tails[t.hypothesis, :-1], t.probability) for t in focus.thresholds]
    deepest = np.minimum(scores[:, places].min(axis=1, keepdims=True) - 1, -COVERED)
    evenly = np.clip(scores, deepest, COVERED).sum(axis=0)
    parts = [(1 - sum(threshold.share for threshold in focus.thresholds), evenly)]
    for (*_, share), place in zip(focus.thresholds, places, strict=True):
        distance = scores - scores[:, [place]]
        rarer = np.argmin(scores[:, place])
        bulk = np.clip(np.minimum(scores[rarer], BULK) - scores[rarer, place], 0, COVERED)
        parts += [
            (share * (1 - IN_BULK), np.tanh(distance / width - LEANING).sum(axis=0)),
            (share * IN_BULK, bulk),
        ]
    passed = 1e-9 * knots / n_toys  # the share of the strata up to each knot, which must rise
    for share, part in parts:
        passed += share * (part - part[0]) / (np.ptp(part) + 1e-300)
    passed /= passed[-1]
    return np.unique(np.interp(np.arange(n) / n, passed, knots).astype(int))
