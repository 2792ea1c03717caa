"""The weighted distribution of a statistic over toys, in memory that stops growing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sheltie.inference.profile import TIE
from sheltie.model import Array

CHANNELS = 62  # independent sums of noise, from which errors are made
DROPPED_BITS = 12  # of a float32's 23: values within 0.05% of each other share a level
FINEST = 0.25  # added to values first, so that levels near zero are no finer than ties
FINEST_BITS = int(np.float32(FINEST).view(np.uint32))
INFINITE = 1e30  # stands for the statistic of data that a hypothesis cannot give
FARTHEST_MOVE = 1.5  # standard deviations; a single stray toy says little about the predictor
KEPT_DETAILS = 1_000_000  # numbers
LEAST_KEPT = 200  # toys, however many details each has
SIGNAL, BACKGROUND = 0, 1


class Shares(NamedTuple):
    """What fitted `toys` stand for under one hypothesis. A toy may come more than once.

    `noise` is a random sign times the standard deviation of the weight, in one of the `channels`.
    """

    toys: Array
    weights: Array
    noise: Array
    channels: Array
    count_noise: Array  # [channel] that of the number of toys drawn, which a tail is divided by
    n_strata: int = 0  # the first so many toys stand for strata, in the order of their predictor

    @classmethod
    def joined(cls, parts: Sequence[Shares]) -> Shares:
        *arrays, count_noise, n_strata = zip(*parts, strict=True)
        return cls._make((*map(np.concatenate, arrays), sum(count_noise), n_strata[0]))

    def disorder(self, values: Array) -> Array:
        """How far the strata's toys change places when sorted by their `values` [toy] instead.

        That is the number of strata, how many of them lie in the tail's half, and the sum of their
        squared moves in standard deviations.
        """
        weights, values = self.weights[: self.n_strata], values[self.toys[: self.n_strata]]
        if not weights.any():
            return np.zeros(3)
        weights, values = weights[weights > 0] / weights.sum(), values[weights > 0]
        before, after = np.empty((2, len(weights)))
        for scores, order in (
            (before, slice(None)),
            (after, np.argsort(-_levels(values), stable=True)),
        ):
            scores[order] = ndtri(
                np.clip(np.cumsum(weights[order]) - weights[order] / 2, 1e-300, 1 - 1e-9)
            )
        moves = (after - before)[before < 0]
        return np.array([self.n_strata, len(moves), np.sum(np.minimum(moves**2, FARTHEST_MOVE**2))])


class Tally(NamedTuple):
    """Sums for one test. Hypotheses are [SIGNAL, BACKGROUND], or the only one that there is.

    Values are oriented so that large ones are the tail of interest. The tail at the observed
    value is exact; the others are read from the levels.
    """

    keys: Array  # [entry] level × CHANNELS + channel, rising
    sums: Array  # [weight or noise, hypothesis, entry]
    totals: Array  # [weight or noise, hypothesis, channel]
    observed_tail: Array  # the same
    count_noise: Array  # [hypothesis, channel]
    disorder: Array  # [hypothesis, 3] see `Shares.disorder`
    n_drawn: int
    n_fitted: int
    n_failed: int
    details: Array  # [toy, number] of the first toys

    @classmethod
    def of(
        cls, values: Array, shares: Sequence[Shares], observed: float, *counts: int, details: Array
    ) -> Tally:
        """Tally the `values` [toy], with the `shares` of each hypothesis."""
        toys, weights, noise, channels, *_ = Shares.joined(shares)
        count_noise = np.array([own.count_noise for own in shares])
        disorder = np.array([own.disorder(values) for own in shares])
        hypothesis = np.repeat(np.arange(len(shares)), [len(own.toys) for own in shares])
        values = values[toys]

        def summed(index: Array, n: int, kept: Array | slice = slice(None)) -> Array:
            cells = (hypothesis * n + index)[kept]
            sums = [np.bincount(cells, x[kept], len(shares) * n) for x in (weights, noise)]
            return np.reshape(sums, (2, len(shares), n))

        keys, entry = np.unique(_levels(values) * CHANNELS + channels, return_inverse=True)
        totals = summed(channels, CHANNELS)
        tail = summed(channels, CHANNELS, values >= observed - TIE)
        return cls._make(
            (keys, summed(entry, len(keys)), totals, tail, count_noise, disorder, *counts, details)
        )

    @classmethod
    def sum(cls, tallies: Sequence[Tally]) -> Tally:
        if len(tallies) == 1:
            return tallies[0]
        keys, sums, *additive, details = zip(*tallies, strict=True)
        distinct, entry = np.unique(np.concatenate(keys), return_inverse=True)
        merged = [
            [np.bincount(entry, x, len(distinct)) for x in part]
            for part in np.concatenate(sums, axis=2)
        ]
        most = max(KEPT_DETAILS // max(details[0].shape[1], 1), LEAST_KEPT)
        return cls._make(
            (distinct, np.array(merged), *map(sum, additive), np.vstack(details)[:most])
        )

    @property
    def weights(self) -> Array:
        """[hypothesis, entry]"""
        return self.sums[0]

    @property
    def values(self) -> Array:
        """The value of each entry."""
        levels = self.keys // CHANNELS
        size = ((np.abs(levels) << DROPPED_BITS) + FINEST_BITS).astype(np.uint32).view(np.float32)
        return np.sign(levels) * (size.astype(float) - FINEST)

    def histogram(self, edges: Array) -> Array:
        """[hypothesis, bin] The share of each hypothesis's weight between the `edges`."""
        return np.array(
            [np.histogram(self.values, edges, weights=w / w.sum())[0] for w in self.weights]
        )


def _levels(values: Array) -> Array:
    size = np.where(np.abs(values) < TIE, 0, np.minimum(np.abs(values), INFINITE)) + FINEST
    bits = size.astype(np.float32).view(np.uint32).astype(np.int64) - FINEST_BITS
    rounded = (bits + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS
    return np.where(values < 0, -rounded, rounded)
