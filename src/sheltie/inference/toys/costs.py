"""How toys are best portioned, from a model of their costs. No clock enters, so seeds repeat."""

import math
from typing import NamedTuple

import numpy as np

from sheltie.inference.toys.blocks import Test
from sheltie.inference.toys.pilot import rough_fits_rank_well
from sheltie.inference.toys.work import BlockWork

BLOCK_WORK = 1e8  # multiply-adds in one gradient of all its toys: about 0.2 s
BLOCK_NUMBERS = 2_000_000  # in a block's largest array
FULL_LANES = 128  # toys; a block with fewer leaves lanes idle, so it may have five times the memory
MOST_DRAWN = 32_768  # in a block
OVERHEAD = 3e6  # ns that Python takes for any block, so that a smaller round would save nothing
GAIN = 4  # how much less variance a typical fitted toy leaves than a drawn one
DEAR = 1e5  # ns; where a toy's fits take longer, ranking toys by rough fits pays
RANKED_PER_FITTED = 12  # so many, since a linear predictor lets some toys stray far


class Phases(NamedTuple):
    """For each fitted toy: how many to draw and to rank by rough fits, and the time in ns."""

    n_drawn: int
    n_ranked: int
    cost: float

    @classmethod
    def of(cls, work: BlockWork, typical: Test) -> Phases:
        """The least variance for the time has √(gain × ratio of the costs) drawn for each."""
        gradient, n_priors = work.fitter.gradient_cost, len(work.ensemble.priors)
        # Drawn parameters take an evaluation of the likelihood for each density.
        drawing = 400.0 + 12 * len(work.fitter.likelihood.observed) + 20 * n_priors
        drawing += 0.3 * gradient if n_priors else 0
        # Toys of a single count mostly repeat one another, and then share one fit.
        if not work.statistic.needs_fits or work.ensemble.n_random == 1:
            return cls(1, 0, drawing + 0.2 * gradient)
        n_starts = 1 + bool(len(work.restarts.flipped)) + len(work.restarts.offsets)
        fitting = 2000 + 3 * gradient * n_starts
        is_dear = fitting > max(DEAR, 30 * drawing)
        n_ranked = RANKED_PER_FITTED if is_dear and rough_fits_rank_well(work, typical) else 0
        n_drawn = round(math.sqrt(max(GAIN, n_ranked) * fitting / drawing))
        n_drawn = max(min(n_drawn, 5 * BLOCK_NUMBERS // _width(work) // FULL_LANES), 1)
        n_ranked = min(n_ranked, 2 * n_drawn // 3)
        return cls(n_drawn, n_ranked if n_ranked > 1 else 0, fitting + n_drawn * drawing)

    def first_round(self, n_toys: int) -> int:
        """`n_toys`; fewer if rough fits choose them, more if they are cheap or hardly chosen."""
        n_toys //= 2 if self.n_ranked else 1
        return max(
            n_toys, min(round(OVERHEAD / self.cost), 16 * n_toys), 2 * n_toys // self.n_drawn
        )


def block_size(work: BlockWork, ratio: int, is_plain: bool) -> float:
    """The most toys to fit in a block, or for each plain source, with `ratio` drawn for each."""
    width, n_fits = _width(work), ratio if is_plain else 2
    affordable = min(BLOCK_WORK / work.fitter.gradient_cost / n_fits, BLOCK_NUMBERS / width / ratio)
    fewest = min(FULL_LANES / ratio if is_plain else FULL_LANES, 5 * BLOCK_NUMBERS / width / ratio)
    return float(np.clip(affordable, fewest, MOST_DRAWN / ratio))


def _width(work: BlockWork) -> int:
    return len(work.fitter.likelihood.observed) + len(work.fitter.likelihood.nominal)
