"""The weighted distribution of a statistic over toys, in memory that stops growing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheltie.inference.statistics import TIE
from sheltie.model import Array

GROUPS = 64  # toys are dealt into this many independent groups, which errors resample
DROPPED_BITS = 12  # of a float32's 23: values within 0.05% of each other share a level
FINEST = 0.25  # added to values first, so that levels near zero are no finer than ties
FINEST_BITS = int(np.float32(FINEST).view(np.uint32))
SIGNAL, BACKGROUND = 0, 1


class Tally(NamedTuple):
    """Sums of weights at one μ. The first axis of each array is [SIGNAL, BACKGROUND].

    Values are oriented so that large ones are the tail of interest. The tail at the observed
    value is exact; the others are read from the levels.
    """

    keys: Array  # [entry] level × GROUPS + group, rising
    weights: Array  # [hypothesis, entry]
    totals: Array  # [hypothesis, group]
    observed_tail: Array  # [hypothesis, group]
    n_toys: int
    n_failed: int

    @classmethod
    def of(
        cls, values: Array, weights: Array, groups: Array, observed: float, n_failed: int
    ) -> Tally:
        """Tally toys with the given `values` [toy], `weights` [hypothesis, toy] and `groups`."""
        in_tail = values >= observed - TIE
        return cls(
            *_merged(_levels(values) * GROUPS + groups, weights),
            totals=np.array([np.bincount(groups, w, GROUPS) for w in weights]),
            observed_tail=np.array([np.bincount(groups, w * in_tail, GROUPS) for w in weights]),
            n_toys=len(values),
            n_failed=n_failed,
        )

    @classmethod
    def sum(cls, tallies: Sequence[Tally]) -> Tally:
        keys, weights, *additive = zip(*tallies, strict=True)
        merged = _merged(np.concatenate(keys), np.concatenate(weights, axis=1))
        return cls._make((*merged, *map(sum, additive)))

    @property
    def values(self) -> Array:
        """The value of each entry."""
        levels = self.keys // GROUPS
        size = ((np.abs(levels) << DROPPED_BITS) + FINEST_BITS).astype(np.uint32).view(np.float32)
        return np.sign(levels) * (size.astype(float) - FINEST)


def _levels(values: Array) -> Array:
    size = (np.where(np.abs(values) < TIE, 0, np.abs(values)) + FINEST).astype(np.float32)
    bits = size.view(np.uint32).astype(np.int64) - FINEST_BITS
    rounded = (bits + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS
    return np.where(values < 0, -rounded, rounded)


def _merged(keys: Array, weights: Array) -> tuple[Array, Array]:
    distinct, entry = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(entry, w, len(distinct)) for w in weights])
