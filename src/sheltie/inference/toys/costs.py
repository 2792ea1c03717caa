"""How toys are best portioned, from a model of their costs. No clock enters, so seeds repeat."""

import math

import numpy as np

from sheltie.inference.toys.work import BlockWork

BLOCK_WORK = 1e8  # multiply-adds in one gradient of all its toys: about 0.2 s
BLOCK_NUMBERS = 2_000_000  # in a block's largest array
FULL_LANES = 128  # toys; a block with fewer leaves lanes idle, so it may have five times the memory
MOST_DRAWN = 32_768
GAIN = 6  # how much less variance a typical fitted toy leaves than a drawn one


def drawn_per_fitted(work: BlockWork) -> int:
    """The ratio that gives the least variance for the time: √(gain × ratio of the costs)."""
    if not work.statistic.needs_fits:
        return 1
    # In nanoseconds, roughly. Drawn parameters take a likelihood for each density.
    gradient, n_drawn = work.fitter.gradient_cost, len(work.ensemble.priors)
    n_starts = 1 + bool(len(work.restarts.flipped)) + len(work.restarts.offsets)
    fitting = 1500 + 2.2 * gradient * n_starts
    drawing = (
        250
        + 9 * len(work.fitter.likelihood.observed)
        + (0.3 * gradient + 20 * n_drawn) * bool(n_drawn)
    )
    most = max(5 * BLOCK_NUMBERS // _width(work) // FULL_LANES, 1)
    return min(round(math.sqrt(GAIN * fitting / drawing)), most)


def block_size(work: BlockWork, ratio: int, is_plain: bool) -> float:
    """The most toys to fit in a block, or for each plain source, with `ratio` drawn for each."""
    width, n_fits = _width(work), ratio if is_plain else 2
    affordable = min(BLOCK_WORK / work.fitter.gradient_cost / n_fits, BLOCK_NUMBERS / width / ratio)
    fewest = min(FULL_LANES / ratio if is_plain else FULL_LANES, 5 * BLOCK_NUMBERS / width / ratio)
    return float(np.clip(affordable, fewest, MOST_DRAWN / ratio))


def _width(work: BlockWork) -> int:
    return len(work.fitter.likelihood.observed) + len(work.fitter.likelihood.nominal)
