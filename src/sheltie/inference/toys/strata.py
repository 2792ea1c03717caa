"""Two-phase sampling: many toys are drawn, and one from each stratum of them is fitted.

Drawing a toy costs a small part of fitting it, and a predictor that is linear in the data ranks the
toys nearly as their statistic will. So they are sorted by it and cut into strata, which are narrow
near the thresholds that matter. For each hypothesis a stratum's toy is chosen with a chance in
proportion to its weight, and stands for the weight of the whole stratum. That is unbiased however
poor the predictor is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sheltie.inference.toys.tally import CHANNELS, Shares
from sheltie.model import Array

WIDTH = 0.3  # standard deviations; about how far a statistic strays from its predictor
COVERED = 3.0  # standard deviations; strata resolve a distribution at least this far out


class Threshold(NamedTuple):
    """The value with the tail `probability` under a `hypothesis`, and its `share` of the strata."""

    hypothesis: int
    probability: float
    share: float


class Focus(NamedTuple):
    """The predictor's `slope` [column], and where strata crowd. The others are spread evenly."""

    slope: Array
    thresholds: tuple[Threshold, ...]


class Strata:
    """Toys in the `order` of their predictor, with the place of the `first` of each stratum."""

    def __init__(self, order: Array, first: Array, rng: np.random.Generator) -> None:
        self.order, self.first = order, first
        self._signs = rng.integers(0, 2, len(order)) * 2.0 - 1
        self._channels = (np.arange(len(first)) + rng.integers(CHANNELS)) % CHANNELS
        self._race = rng.standard_exponential(len(order)) if len(first) < len(order) else None

    @classmethod
    def single(cls, n_toys: int, rng: np.random.Generator) -> Strata:
        """Every toy on its own."""
        return cls(np.arange(n_toys), np.arange(n_toys), rng)

    @classmethod
    def focused(
        cls, focus: Focus, data: Array, weights: Array, n: int, rng: np.random.Generator
    ) -> Strata:
        """Up to `n` strata of the toys with these `data` and `weights` [hypothesis, toy]."""
        order = np.argsort(data @ -focus.slope)
        # The density of strata is smooth, so a sparse set of knots describes it.
        knots = np.unique(np.linspace(0, len(order) - 1, min(8 * n, len(order))).astype(int))
        tails = np.cumsum(weights[:, order], axis=1)[:, knots] + 1e-300
        tails /= tails[:, -1:]
        scores = ndtri(np.clip(tails, 1e-300, 1 - 1e-4))  # [hypothesis, knot]
        places = [
            np.searchsorted(tails[t.hypothesis, :-1], t.probability) for t in focus.thresholds
        ]
        deepest = np.minimum(scores[:, places].min(axis=1, keepdims=True) - 1, -COVERED)
        parts = [np.arctan((scores - scores[:, [k]]) / WIDTH).sum(axis=0) for k in places]
        parts.append(np.clip(scores, deepest, COVERED).sum(axis=0))
        shares = [t.share for t in focus.thresholds]
        passed = sum(
            share * (part - part[0]) / (np.ptp(part) + 1e-300)
            for share, part in zip([*shares, 1 - sum(shares)], parts, strict=True)
        )
        first = np.interp(np.arange(n) / n, passed + 1e-9 * knots / len(order), knots)
        return cls(order, np.unique(first.astype(int)), rng)

    def shares(self, weights: Array) -> Shares:
        """The toys that stand for the strata under the hypothesis with these `weights`."""
        if self._race is None:
            return Shares(self.order, weights, weights * self._signs, self._channels)
        first, weights = self.first, weights[self.order]
        # With one race for all hypotheses, they mostly choose the same toy, and share its fits.
        speed = weights / self._race
        is_fastest = speed == np.repeat(
            np.maximum.reduceat(speed, first), np.diff(first, append=len(speed))
        )
        winners = np.flatnonzero(is_fastest)
        toys = self.order[winners[np.searchsorted(winners, first)]]
        total, squares, noise = np.add.reduceat(
            [weights, weights**2, weights * self._signs], first, axis=1
        )
        # What the choice within strata adds to the noise shows in how two neighbours differ.
        n_paired = len(first) // 2 * 2
        size = np.sqrt(np.maximum(total**2 - squares, 0)[:n_paired].reshape(-1, 2).mean(axis=1))
        difference = np.outer(size * self._signs[: n_paired // 2], [1, -1]).ravel()
        return Shares(
            np.append(toys, toys[:n_paired]),
            np.append(total, np.zeros(n_paired)),
            np.append(noise, difference),
            np.append(self._channels, np.repeat(self._channels[::-1][: n_paired // 2], 2)),
        )
