"""Running one block: a pure function of the model, the statistic, the seed and the block."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.engine import Fitter
from sheltie.inference.ensemble import Draws, Ensemble, Source
from sheltie.inference.profile import TIE, Effort, Profile
from sheltie.inference.restarts import Restarts
from sheltie.inference.statistics import Statistic
from sheltie.inference.toys.blocks import Block, Mixture, Test, digest_of
from sheltie.inference.toys.strata import (
    LINEAR_WIDTH,
    ROUGH_WIDTH,
    Focus,
    Strata,
    own_shares,
    random_signs,
)
from sheltie.inference.toys.tally import INFINITE, Shares, Tally
from sheltie.model import Array

# If of so many toys this share is distinct, looking for repeats costs more than it saves.
GLANCE, MOSTLY_DISTINCT = 256, 0.9


@dataclass(frozen=True, eq=False)
class BlockWork:
    """The part of a pool that never changes, and all that a worker needs of it."""

    statistic: Statistic
    fitter: Fitter
    ensemble: Ensemble
    restarts: Restarts
    seed: int

    @cached_property
    def key(self) -> str:
        """A name that two pools share only if the same block gives the same in both."""
        model = self.fitter.likelihood.model
        return digest_of(
            [model.digest, self.statistic.key, self.ensemble.name, self.restarts, self.seed]
        )

    def origin(self, test: Test) -> float:
        """What a tally measures values from."""
        is_far_from_zero = not self.statistic.is_positive and np.isfinite(test.observed)
        return test.observed if is_far_from_zero else 0.0

    @one_blas_thread()
    def run(self, block: Block) -> list[Tally]:
        """Throw and weigh the block's toys, fit those that stand for the rest, and tally them."""
        rng = np.random.Generator(np.random.SFC64([self.seed, block.first, block.stream]))
        data, shares = (self._weighted if block.mixture.focus else self._plain)(block, rng)
        needed = np.zeros((len(data), len(shares)), bool)
        for k, own in enumerate(shares):
            for share in own:
                needed[share.toys[share.weights > 0], k] = True
        rows = np.flatnonzero(needed.any(axis=1))
        if len(rows) < len(needed):
            data = data[rows]
        values = np.zeros(needed.shape)
        values[rows], n_failed, details = self.values(data, block.tests, needed[rows])

        tallies, sign, counts = [], self.statistic.sign, (block.n_drawn, len(rows), n_failed)
        for k, test in enumerate(block.tests):
            origin = self.origin(test)
            oriented, observed = sign * (values[:, k] - origin), sign * (test.observed - origin)
            oriented[rows[data[:, list(test.impossible)].any(axis=1)]] = INFINITE
            tallies.append(Tally.of(oriented, shares[k], observed, *counts, details=details))
        return tallies

    def values(
        self, data: Array, tests: Sequence[Test], needed: Array, effort: Effort = "usual"
    ) -> tuple[Array, int, Array]:
        """The statistic as [toy, test], the number of toys with a failed fit, and any details."""
        rows, copy_of = _distinct_rows(data)
        if isinstance(rows, np.ndarray):
            needed = np.ones_like(needed[rows])
        points = {key: own for test in tests for key, own in test.starts.points.items()}
        starts = tests[0].starts._replace(points=points)
        profile = Profile(
            self.fitter, data[rows], starts=starts, restarts=self.restarts, effort=effort
        )
        values, details = self.statistic.values(
            profile, [test.hypothesis for test in tests], needed
        )
        return values[copy_of], int(profile.failed[copy_of].sum()), details[copy_of]

    def values_for(self, test: Test, data: Array, effort: Effort = "usual") -> Array:
        """The statistic of every toy, for one test."""
        return self.values(data, [test], np.ones((len(data), 1), bool), effort)[0][:, 0]

    def _draw(self, mixture: Mixture, sizes: Array, rng: np.random.Generator) -> Draws:
        parts = [self.ensemble.draw(s, n, rng) for s, n in zip(mixture.sources, sizes, strict=True)]
        return Draws.joined(parts)

    def _plain(self, block: Block, rng: np.random.Generator) -> tuple[Array, list[list[Shares]]]:
        """The toys, and their shares as [test][hypothesis]."""
        n_sources = len(block.mixture.sources)
        n = block.n_drawn // n_sources
        toys, shares = self._draw(block.mixture, np.full(n_sources, n), rng), []
        for k in range(n_sources):
            own = own_shares(np.ones(n), n_sources * random_signs(n, rng))
            shares.append(own._replace(toys=own.toys + k * n, weights=n_sources * own.weights))
        return toys.data, [shares] * len(block.tests)

    def _weighted(self, block: Block, rng: np.random.Generator) -> tuple[Array, list[list[Shares]]]:
        """The same, with the weights p(toy | truth) / p(toy | mixture)."""
        sources, counts, focus, centres = block.mixture
        chances = np.array(counts) / sum(counts)
        toys = self._draw(block.mixture, rng.multinomial(block.n_drawn, chances), rng)
        truths = {t.tobytes(): t for t in np.vstack([centres, *(t.truths for t in block.tests)])}
        densities = self.ensemble.log_densities([*sources, *map(Source, truths.values())], toys)
        densities -= densities[: len(sources)].max(axis=0)
        densities = np.exp(np.clip(densities, -700, 300))
        ratios = densities[len(sources) :] / (chances @ densities[: len(sources)])
        weights = dict(zip(truths, ratios, strict=True))

        data, signs = toys.data, random_signs(block.n_drawn, rng)
        wanted = {truth.tobytes(): None for test in block.tests for truth in test.truths}
        if focus is None or block.n_toys == block.n_drawn:
            shares = {key: own_shares(weights[key], signs) for key in wanted}
        else:
            *signals, background = (weights[centre.tobytes()] for centre in centres)
            both = np.array([np.sum(signals, axis=0), background])
            n = block.n_ranked or block.n_toys
            strata = Strata(focus, data @ focus.slope, LINEAR_WIDTH, both, n, rng)
            shares = {key: strata.of_drawn(weights[key], signs) for key in wanted}
            if block.n_ranked:
                data, shares = self._chosen_again(block, focus, data, shares, rng)
        return data, [[shares[truth.tobytes()] for truth in test.truths] for test in block.tests]

    def _chosen_again(
        self,
        block: Block,
        focus: Focus,
        data: Array,
        shares: dict[bytes, Shares],
        rng: np.random.Generator,
    ) -> tuple[Array, dict[bytes, Shares]]:
        """The `data` of the toys that have `shares`, and the shares once rough fits rank them."""
        rows = np.unique(np.concatenate([own.toys for own in shares.values()]))
        data, test = data[rows], block.tests[len(block.tests) // 2]
        shares = {
            key: own._replace(toys=np.searchsorted(rows, own.toys)) for key, own in shares.items()
        }
        rough = self.values_for(test, data, "rough")
        linear = data @ focus.slope  # orders the many toys whose statistic is zero
        predictor = self.statistic.sign * rough + TIE * linear / (np.ptp(linear) + 1e-300)
        both = [np.bincount(*shares[truth.tobytes()][:2], len(rows)) for truth in test.truths]
        strata = Strata(focus, predictor, ROUGH_WIDTH, np.array(both), block.n_toys, rng)
        return data, {key: strata.of_chosen(own) for key, own in shares.items()}


def _distinct_rows(data: Array) -> tuple[Array | slice, Array | slice]:
    """With few events many toys are the same: the first of each kind, and each toy's kind."""
    sample = data[:GLANCE, :: 1 + data.shape[1] // 64]
    fingerprints = sample @ np.sqrt(np.arange(sample.shape[1]) + np.pi)
    if len(np.unique(fingerprints)) <= MOSTLY_DISTINCT * len(fingerprints):
        rows = np.ascontiguousarray(data).view(f"V{data.shape[1] * data.itemsize}").ravel()
        _, firsts, kinds = np.unique(rows, return_index=True, return_inverse=True)
        if len(firsts) <= len(data) / 2:
            return firsts, kinds
    return slice(None), slice(None)
