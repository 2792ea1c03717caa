"""Drawing data sets about fixed means."""

import math

import numpy as np

from sheltie.engine.jit import entry_point
from sheltie.engine.likelihood import Likelihood
from sheltie.model import Array

# A table spans this many standard deviations and counts either side: all but 1e-17 of the law.
TABLE_SIGMAS, TABLE_MARGIN = 8.5, 12
ENTRIES_PER_DRAW = 8  # a table pays while it is no longer than this for each draw from it


def draw_data(likelihood: Likelihood, means: Array, n: int, rng: np.random.Generator) -> Array:
    """`n` data sets about the data set `means`: Poisson counts and Gaussian auxiliary data."""
    data = rng.random((n, len(means)))
    reach = TABLE_SIGMAS * np.sqrt(np.abs(means)) + TABLE_MARGIN
    by_table = likelihood.is_count & (np.minimum(means, reach) + reach < ENTRIES_PER_DRAW * n)
    if (columns := np.flatnonzero(by_table)).size:
        size = int(2 * reach[columns].max()) + 4
        _invert_poisson(means, columns, np.empty(size), np.empty(size, np.uint32), data)
    if (columns := np.flatnonzero(likelihood.is_count & ~by_table)).size:
        data[:, columns] = rng.poisson(np.maximum(means[columns], 0), (n, len(columns)))
    if (columns := np.flatnonzero(~likelihood.is_count)).size:
        noise = rng.standard_normal((n, len(columns)))
        data[:, columns] = means[columns] + noise * likelihood.width[columns]
    return data


@entry_point
def _invert_poisson(
    means: Array, columns: Array, cumulative: Array, guide: Array, data: Array
) -> None:
    """Turn each uniform in `columns` into the first count whose cumulative probability tops it."""
    for column in columns:
        mean = max(means[column], 0.0)
        reach = TABLE_SIGMAS * math.sqrt(mean) + TABLE_MARGIN
        lowest = int(max(mean - reach, 0.0))
        size = int(mean + reach) - lowest + 1
        probability, total = 1.0, 0.0  # not normalised
        for j in range(size):
            total += probability
            cumulative[j], guide[j] = total, 0
            probability *= mean / (lowest + j + 1)
        # Scaled to end at `size`, guide[g] of the cumulative probabilities lie below g.
        scale = size / total
        for j in range(size):
            cumulative[j] *= scale
            guide[np.uint32(cumulative[j]) + 1] = j + 1
        cumulative[size - 1], below = math.inf, 0
        for g in range(size):
            guide[g] = below = max(below, guide[g])
        for i in range(len(data)):
            target = data[i, column] * size
            j = guide[np.uint32(target)]
            j += cumulative[j] < target  # most often the only step, and free of a branch
            while cumulative[j] < target:
                j += 1
            data[i, column] = lowest + j
