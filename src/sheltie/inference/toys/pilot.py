"""A few toys, always the same, that tell how all the others must be fitted."""

from dataclasses import replace

import numpy as np

from sheltie.errors import ComputationError
from sheltie.inference.ensemble import Source
from sheltie.inference.restarts import HARMLESS, promising_restarts
from sheltie.inference.toys.blocks import Test
from sheltie.inference.toys.work import BlockWork
from sheltie.model import Array

FULLY_RESTARTED = 64  # toys that get all restarts, to show which of them can matter
COMPARED = 192  # further toys, whose statistic shows whether those do matter
RANKED = 32  # toys that show how near rough fits come to exact ones
ROUGHNESS = 0.25  # standard deviations; a linear predictor is seldom farther off
ABSURD = 1000  # times the expected events; no fit follows toys that far


def with_needed_restarts(work: BlockWork, test: Test) -> BlockWork:
    """`work` with the restarts that change the statistic of toys like those of `test`."""
    rng = np.random.default_rng(0)
    _require_plausible(work, test, data := _toys(work, test, FULLY_RESTARTED, rng))
    held = next(iter(test.hypothesis.values)) if len(test.truths) > 1 else None
    restarts = promising_restarts(work.fitter, data, test.truths, held)
    if not len(restarts.flipped):
        return work
    careful, toys = replace(work, restarts=restarts), _toys(work, test, COMPARED, rng)
    plain, restarted = work.values_for(test, toys), careful.values_for(test, toys)
    return careful if np.sqrt(np.mean((restarted - plain) ** 2)) > HARMLESS else work


def rough_fits_rank_well(work: BlockWork, test: Test) -> bool:
    """Not so with very many events, where a fit follows a curved valley for many steps."""
    toys = _toys(work, test, RANKED, np.random.default_rng(0))
    values = np.array([work.values_for(test, toys), work.values_for(test, toys, "rough")])
    exact, rough = np.sign(values) * np.sqrt(np.abs(values))
    return bool(np.std(exact - rough) <= ROUGHNESS)


def _toys(work: BlockWork, test: Test, n: int, rng: np.random.Generator) -> Array:
    each = n // len(test.truths)
    return np.vstack([work.ensemble.draw(Source(t), each, rng).data for t in test.truths])


def _require_plausible(work: BlockWork, test: Test, data: Array) -> None:
    """Many large variations on one sample multiply, when hybrid toys draw them all."""
    model = work.fitter.likelihood.model
    expected = work.ensemble.asimov(test.truths).max(axis=0)[: model.n_bins]
    typical = np.quantile(data[:, : model.n_bins], 0.75, axis=0)
    b = int(np.argmax(typical / (expected + 10)))
    if typical[b] > ABSURD * (expected[b] + 10):
        raise ComputationError(
            f"drawn together, the priors give a quarter of the toys over {typical[b]:.0e} events "
            f"in {model.bin_label(b)}, where {expected[b]:.2g} are expected; use the frequentist "
            "ensemble"
        )
