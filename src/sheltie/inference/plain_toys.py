"""Plain frequentist toys at one point, in seeded blocks over threads."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sheltie.engine import Likelihood
from sheltie.inference.ensemble import Ensemble, Source
from sheltie.inference.runners import map_on_threads
from sheltie.inference.toy_run import Progress
from sheltie.model import Array

BLOCK_NUMBERS = 100_000  # data and parameters of all toys in a block
FEWEST_IN_BLOCK, MOST_IN_BLOCK = 16, 8192


def map_toys[Outcome](
    likelihood: Likelihood,
    point: Array,
    function: Callable[[Array], Outcome],
    *,
    n_toys: int,
    seed: int,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Outcome]:
    """Yield `function` of each block [toy, column] of data sets drawn at `point`, in order.

    Counts and auxiliary data both fluctuate. The blocks depend on the model, `n_toys` and `seed`
    but not on `workers`, and only a few are held at a time.
    """
    ensemble, source = Ensemble(likelihood, "frequentist"), Source(point)
    size = BLOCK_NUMBERS // (len(likelihood.observed) + len(point))
    size = min(max(size, FEWEST_IN_BLOCK), MOST_IN_BLOCK)
    n_blocks = 2 * math.ceil(n_toys / size / 2)  # an even number keeps two threads busy
    size = max(math.ceil(n_toys / n_blocks), FEWEST_IN_BLOCK)
    firsts = range(0, n_toys, size)

    def run(first: int) -> Outcome:
        rng = np.random.Generator(np.random.SFC64([seed, first]))
        return function(ensemble.draw(source, min(size, n_toys - first), rng).data)

    for first, outcome in zip(firsts, map_on_threads(run, firsts, workers), strict=True):
        if progress:
            progress(min(first + size, n_toys), n_toys)
        yield outcome


def tail_fraction(n_in_tail: int, n_toys: int) -> tuple[float, float]:
    """The p-value k/N and its binomial error, which is 1/N where k is 0 or N."""
    p = n_in_tail / n_toys
    return p, math.sqrt(p * (1 - p) / n_toys) or 1 / n_toys
