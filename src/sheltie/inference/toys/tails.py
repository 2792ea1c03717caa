"""Tail probabilities from a tally, with replicas for their errors.

Weighted toys have no binomial errors. Instead each replica adds the tally's channels of noise with
its own signs, in the same way for every μ, and whatever is derived from the tails is derived again
from each replica. Arrays here are [hypothesis, replica], and replica 0 is the estimate itself.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sheltie.inference.profile import TIE
from sheltie.inference.toys.tally import CHANNELS, Tally
from sheltie.model import Array
from sheltie.results.tails import ToyTail

RESOLVED = 1e-150  # a smaller tail counts as zero: its weights and errors underflow
CANDIDATES = 32  # how many thresholds near a quantile the replicas choose from
# Of the replicas at each end, so many count as no farther out than the next. Near a discrete step
# they would otherwise overstate the chance of its other side. The rest of a Gaussian is this wide.
OUTLIERS, REMAINING_WIDTH = 2, 0.96
# Toys that stray by ε standard deviations from their predictor leave a small tail from n strata a
# relative variance of about this × ε³/n. Few strata may hold no stray toy, and then do not show it.
# At half the variance of as many plain toys, strays are common enough to show.
STRAYING = 50
SHARED_BY = 4  # toys; a value that fewer have is no sign of discrete data

# [channel, replica]: none for the estimate, then a Hadamard matrix, so that channels never mix.
_SIGNS = np.pad(
    (-1.0) ** np.bitwise_count(np.arange(1, CHANNELS + 2)[:, None] & np.arange(CHANNELS + 2)),
    ((0, 0), (1, 0)),
)
SIGNS, SPARE_SIGNS = _SIGNS[:-1], _SIGNS[-1]


def spread(replicas: Array) -> float:
    """The standard error of the estimate that heads `replicas`."""
    ordered = np.sort(replicas[1:])
    if len(ordered) <= 2 * OUTLIERS:
        return math.inf
    return (
        float(np.std(np.clip(ordered, ordered[OUTLIERS], ordered[-1 - OUTLIERS]))) / REMAINING_WIDTH
    )


def binomial_error(p: float, n: int) -> float:
    """That of the share `p` of `n` plain toys. It is 1/n where none or all are in the tail."""
    return math.sqrt(max(p * (1 - p), 0)) / math.sqrt(n) if 1e-12 < p < 1 - 1e-12 else 1 / n


def _replicas(sums: Array) -> Array:
    """[weight or noise, ..., channel] as [..., replica]."""
    return sums[0].sum(axis=-1, keepdims=True) + sums[1] @ SIGNS


class Tails:
    """The upper tails of a `Tally`, all inclusive."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self._totals = tally, _replicas(tally.totals)
        self._counts = tally.n_drawn + tally.count_noise @ SIGNS

    def observed(self) -> Array:
        """P(statistic ≥ observed)."""
        return self._finished(
            _probability(_replicas(self.tally.observed_tail), self._totals, self._counts)
        )

    def plain(self, seed: int) -> ToyTail:
        """The share of the plain toys of one hypothesis that reach the observed value."""
        n, p = self.tally.n_drawn, float(self.tally.observed_tail[0].sum()) / self.tally.n_drawn
        return ToyTail(p, binomial_error(p, n), n, self.tally.n_failed, seed)

    def at_quantile(self, hypothesis: int, probability: float) -> Array:
        """The tails at the highest value whose tail under `hypothesis` is at least `probability`.

        Nothing is interpolated, so with few events the tail can be well above `probability`.
        """
        start = self._threshold(hypothesis, np.array([probability]))
        keys, noises = self.tally.keys, self.tally.sums[1, hypothesis]
        by_channel = np.bincount(keys[start[0] :] % CHANNELS, noises[start[0] :], CHANNELS)
        by_channel -= _largeness(probability, 1) * self.tally.totals[1, hypothesis]
        noise = np.linalg.norm(by_channel) / self.tally.n_drawn
        nearby = probability + np.linspace(-4, 4, CANDIDATES) * noise
        starts = np.unique(np.append(self._threshold(hypothesis, nearby), start))
        tails = self._from(starts)
        chosen = np.maximum(np.sum(tails[hypothesis] >= probability, axis=0) - 1, 0)
        chosen[0] = np.searchsorted(starts, start[0])
        return self._finished(tails[:, chosen, np.arange(len(chosen))])

    def estimates_at_quantiles(self, hypothesis: int, probabilities: Array) -> Array:
        """`at_quantile` without replicas, as [hypothesis, probability]."""
        return self._descending[:, -1 - self._threshold(hypothesis, probabilities)]

    def largest_step(self, hypothesis: int, tail: float) -> float:
        """The share of `tail` that its lowest value alone holds: large if events are few."""
        start = self._threshold(hypothesis, np.array([tail * (1 - 1e-9)]))[0]
        stop = np.searchsorted(self._values, self._values[start] + 2 * TIE, side="right")
        weights = self.tally.weights[hypothesis, start:stop]
        is_shared = weights.sum() ** 2 > SHARED_BY * np.sum(weights**2)
        return float(is_shared * weights.sum() / self.tally.n_drawn / (tail + 1e-300))

    def _finished(self, tails: Array) -> Array:
        """`tails` without unresolved ones, and with no less noise than the strata must have."""
        rarer = int(np.argmin(tails[:, 0]))
        n_strata, n_moves, squares = self.tally.disorder[rarer]
        if n_moves and (p := tails[rarer, 0]) > RESOLVED:
            straying = STRAYING * (squares / n_moves) ** 1.5 * (1 - p)
            least = min(straying, 0.5 / p) * (1 - p) / n_strata
            missing = least - np.var(tails[rarer, 1:] / p)
            tails[rarer] = np.minimum(
                tails[rarer] * np.exp(math.sqrt(max(missing, 0)) * SPARE_SIGNS), 1
            )
        return np.where(tails[:, :1] > RESOLVED, tails, 0)

    @cached_property
    def _values(self) -> Array:
        return self.tally.values

    @cached_property
    def _descending(self) -> Array:
        sums = np.cumsum(self.tally.weights[:, ::-1], axis=1)
        return np.maximum.accumulate(_probability(sums, sums[:, -1:], self.tally.n_drawn), axis=1)

    def _threshold(self, hypothesis: int, probabilities: Array) -> Array:
        """The first entry of the shortest tail that holds each probability, ties included."""
        values = self._values
        from_top = np.searchsorted(self._descending[hypothesis], probabilities)
        return np.searchsorted(values, values[np.maximum(len(values) - 1 - from_top, 0)] - TIE)

    def _from(self, starts: Array) -> Array:
        """[hypothesis, start, replica]: the tails of the entries from each of `starts` on."""
        tally, first = self.tally, starts[0]
        section = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(tally.keys)))
        cells = section * CHANNELS + tally.keys[first:] % CHANNELS
        rows = tally.sums[..., first:].reshape(-1, len(cells))
        sums = np.reshape(
            [np.bincount(cells, row, len(starts) * CHANNELS) for row in rows],
            (2, -1, len(starts), CHANNELS),
        )
        tails = _replicas(np.cumsum(sums[:, :, ::-1], axis=2)[:, :, ::-1])
        return _probability(tails, self._totals[:, None], self._counts[:, None])


def _probability(tail: Array, total: Array, n_drawn: Array | int) -> Array:
    """The mean weight in a small `tail`, and 1 less that of the rest for a large one.

    Dividing by the `total` instead would bring the noise of far toys into a small tail.
    """
    tail, n_drawn = np.maximum(np.minimum(tail, total), 0), np.maximum(n_drawn, 1)
    return np.minimum((tail + _largeness(tail, total) * (n_drawn - total)) / n_drawn, 1)


def _largeness(tail: Any, total: Any) -> Any:
    """Near 0 for a small `tail`, and near 1 for one that is most of the `total`."""
    return tail**2 / (tail**2 + (total - tail) ** 2 + 1e-300)
