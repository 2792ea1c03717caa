"""Tail probabilities from a tally, with bootstrap replicas for their errors.

Weighted toys have no binomial errors. Instead the groups of toys are resampled, in the same way
for every μ, and whatever is derived from the tails is derived again from each replica. Arrays
here are [hypothesis, replica], and replica 0 is the estimate itself.
"""

from functools import cache, cached_property

import numpy as np

from sheltie.inference.statistics import TIE
from sheltie.inference.toys.tally import GROUPS, Tally
from sheltie.model import Array

REPLICAS = 256
RESOLVED = 1e-150  # a smaller tail counts as zero: its weights and errors underflow
CANDIDATES = 48  # how many thresholds near a quantile the replicas choose from


@cache
def resampling() -> Array:
    """[replica, group]: how often each group is taken."""
    rng = np.random.default_rng(0)
    taken = rng.multinomial(GROUPS, np.full(GROUPS, 1 / GROUPS), REPLICAS)
    return np.vstack([np.ones(GROUPS), taken])


def spread(replicas: Array) -> float:
    """The standard error of the estimate that heads `replicas`."""
    return float(np.std(replicas[1:]))


def _resolved(tails: Array) -> Array:
    return np.where(tails[:, :1] > RESOLVED, np.minimum(tails, 1), 0)


class Tails:
    """The upper tails of a `Tally`, all inclusive."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._totals = np.einsum("hg,rg->hr", tally.totals, resampling()) + 1e-300

    def observed(self) -> Array:
        """P(statistic ≥ observed)."""
        return _resolved(
            np.einsum("hg,rg->hr", self.tally.observed_tail, resampling()) / self._totals
        )

    def at_quantile(self, hypothesis: int, probability: float) -> Array:
        """The tails at the highest value whose tail under `hypothesis` is at least `probability`.

        Nothing is interpolated, so with few events the tail can be well above `probability`.
        """
        tally = self.tally
        own = tally.weights[hypothesis]
        start = self._threshold(hypothesis, np.array([probability]))
        by_group = np.bincount(tally.keys[start[0] :] % GROUPS, own[start[0] :], GROUPS)
        noise = spread(np.einsum("g,rg->r", by_group, resampling()) / self._totals[hypothesis])
        nearby = probability + np.linspace(-4, 4, CANDIDATES) * noise
        starts = np.unique(np.append(self._threshold(hypothesis, nearby), start))

        tails = np.einsum("hcg,rg->hrc", self._tails_by_group(starts), resampling())
        tails /= self._totals[:, :, None]
        chosen = np.maximum(np.sum(tails[hypothesis] >= probability, axis=1) - 1, 0)
        chosen[0] = np.searchsorted(starts, start[0])
        return _resolved(tails[:, np.arange(len(chosen)), chosen])

    def estimates_at_quantiles(self, hypothesis: int, probabilities: Array) -> Array:
        """`at_quantile` without replicas, as [hypothesis, probability]."""
        return self._descending_sums[:, -1 - self._threshold(hypothesis, probabilities)]

    def largest_step(self, hypothesis: int, tail: float) -> float:
        """The share of `tail` that its lowest value alone holds: large if events are few."""
        start = self._threshold(hypothesis, np.array([tail * (1 - 1e-9)]))[0]
        stop = np.searchsorted(self._values, self._values[start] + 2 * TIE, side="right")
        step = self.tally.weights[hypothesis, start:stop].sum() / self._totals[hypothesis, 0]
        return float(step / (tail + 1e-300))

    @cached_property
    def _values(self) -> Array:
        return self.tally.values

    @cached_property
    def _descending_sums(self) -> Array:
        return np.cumsum(self.tally.weights[:, ::-1], axis=1) / self._totals[:, :1]

    def _threshold(self, hypothesis: int, probabilities: Array) -> Array:
        """The first entry of the shortest tail that holds each probability, ties included."""
        values = self._values
        from_top = np.searchsorted(self._descending_sums[hypothesis], probabilities)
        return np.searchsorted(values, values[np.maximum(len(values) - 1 - from_top, 0)] - TIE)

    def _tails_by_group(self, starts: Array) -> Array:
        """[hypothesis, start, group]: the weight of the entries from each of `starts` on."""
        tally, first = self.tally, starts[0]
        section = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(tally.keys)))
        cells = section * GROUPS + tally.keys[first:] % GROUPS
        sums = np.array(
            [np.bincount(cells, w[first:], len(starts) * GROUPS) for w in tally.weights]
        )
        return np.cumsum(sums.reshape(2, len(starts), GROUPS)[:, ::-1], axis=1)[:, ::-1]
