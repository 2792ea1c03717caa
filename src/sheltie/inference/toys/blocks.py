"""A block of toys: the unit of work, and a pure function of the experiment and the block."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sheltie.inference.ensemble import Draws, Ensemble, Source
from sheltie.inference.restarts import Restarts
from sheltie.inference.statistics import Statistic
from sheltie.inference.toys.tally import GROUPS, Tally
from sheltie.model import Array

STAGGER = 27
INFINITE = 1e30  # stands for the statistic of data that the background cannot give


class Mixture(NamedTuple):
    """The sources of a pool. In each *cycle*, source k gives `shares[k]` toys.

    A `plain` mixture is the signal and the background hypothesis, and its toys are not reweighted.
    A toy is not fitted at a μ where its weights under both hypotheses are below `negligible`.
    """

    sources: tuple[Source, ...]
    shares: tuple[int, ...]
    plain: bool = False
    negligible: float = 0.0

    @classmethod
    def of(cls, shares: list[tuple[Source, int]]) -> Mixture:
        return cls(tuple(source for source, _ in shares), tuple(n for _, n in shares))


class Block(NamedTuple):
    """Some `cycles` of a mixture, to be tested at some signal strengths."""

    mixture: Mixture
    cycles: range
    path: Array  # [1 + μ, parameter] the background hypothesis, then each tested one
    observed: Array  # [μ] the statistic on the data

    @property
    def n_toys(self) -> int:
        return len(self.cycles) * sum(self.mixture.shares)

    @property
    def key(self) -> str:
        """A name that two blocks of one experiment share only if they give the same result."""
        sources, *options = self.mixture
        arrays = [a for source in sources for a in source if a is not None]
        content = b"".join(a.tobytes() for a in (*arrays, self.path, self.observed))
        return hashlib.sha256(repr((options, self.cycles)).encode() + content).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all blocks of one toy run share, so that a worker needs it only once."""

    statistic: Statistic
    ensemble: Ensemble
    seed: int
    is_discovery: bool
    restarts: Restarts
    is_bare: Array  # [bin] whether one event there rules out the background alone

    @property
    def key(self) -> str:
        """A name that two experiments share only if they give the same results."""
        settings = (self.statistic.name, self.ensemble.name, self.seed, self.is_discovery)
        content = self.statistic.likelihood.model.digest + repr(settings)
        arrays = b"".join(array.tobytes() for array in (*self.restarts, self.is_bare))
        return hashlib.sha256(content.encode() + arrays).hexdigest()[:32]

    @property
    def sign(self) -> int:
        """The sign that makes the tail of interest the upper one."""
        return -1 if self.is_discovery and self.statistic.is_ratio_of_hypotheses else 1

    def origin(self, observed: float) -> float:
        """What a tally measures values from. Ratios can lie many widths away from zero."""
        return observed if self.statistic.is_ratio_of_hypotheses else 0.0

    def run(self, block: Block) -> list[Tally]:
        """Throw, weigh and fit the block's toys, and tally them at each of its μ."""
        mixture, cycles = block.mixture, block.cycles
        rng = np.random.Generator(np.random.SFC64([self.seed, cycles.start]))
        sizes = np.array(mixture.shares) * len(cycles)
        parts = [self.ensemble.draw(s, n, rng) for s, n in zip(mixture.sources, sizes, strict=True)]
        origin = np.repeat(np.arange(len(parts)), sizes)
        # Every place in the cycle visits all groups in turn, each from its own start.
        places = np.arange(sum(mixture.shares))[:, None]
        groups = (np.array(cycles) + STAGGER * places).ravel() % GROUPS

        toys = Draws(*map(np.concatenate, zip(*parts, strict=True)))
        if mixture.plain:
            weights = np.array([origin == 1, origin == 0], float)
            fitted = [
                self._fit(toys, source.point[None], source.point, block)
                for source, toys in zip(mixture.sources, parts, strict=True)
            ]
            values, failed = map(np.concatenate, zip(*fitted, strict=True))
        else:
            weights = self._weights(block, toys)
            needed = mixture.negligible <= np.maximum(weights[1:], weights[0]).T
            points = np.array([source.point for source in mixture.sources])[origin]
            values, failed = self._fit(
                toys, points, block.path[len(block.path) // 2], block, needed
            )
        values[toys.data[:, np.flatnonzero(self.is_bare)].any(axis=1)] = self.sign * INFINITE
        return [
            Tally.of(
                self.sign * (values[:, k] - self.origin(observed)),
                weights[[k + 1, 0]],
                groups,
                self.sign * (observed - self.origin(observed)),
                int(failed[:, k].sum()),
            )
            for k, observed in enumerate(block.observed)
        ]

    def _weights(self, block: Block, toys: Draws) -> Array:
        """[hypothesis of the path, toy]: p(toy | hypothesis) / p(toy | mixture)."""
        sources, shares = block.mixture.sources, np.array(block.mixture.shares)
        densities = self.ensemble.log_densities([*sources, *map(Source, block.path)], toys)
        densities -= densities[: len(sources)].max(axis=0)
        densities = np.exp(np.clip(densities, -740, 300))
        mixed = np.einsum("s,st->t", shares / shares.sum(), densities[: len(sources)])
        return densities[len(sources) :] / mixed

    def _fit(
        self, toys: Draws, points: Array, around: Array, block: Block, needed: Array | None = None
    ) -> tuple[Array, Array]:
        """The statistic of `toys`, whose fits start at the `points` where they were thrown."""
        statistic, priors, n_toys = self.statistic, self.ensemble.priors, len(toys.data)
        if needed is None:
            needed = np.ones((n_toys, len(block.observed)), bool)
        starts = np.broadcast_to(points, (n_toys, points.shape[1]))
        is_fitted = np.isin(priors.indices, statistic.likelihood.fitted)
        drawn = priors.indices[is_fitted]
        if len(drawn):
            starts = starts.copy()
            starts[:, drawn] = toys.values[:, is_fitted]

        rows, copy_of = _distinct_rows(toys.data)
        if len(rows) > n_toys / 2:
            return statistic.of_toys(
                toys.data, starts, around, block.path, needed, drawn, self.restarts
            )
        fitted = statistic.of_toys(
            toys.data[rows],
            starts[rows],
            around,
            block.path,
            np.ones_like(needed[rows]),
            drawn,
            self.restarts,
        )
        return fitted[0][copy_of], fitted[1][copy_of]


def _distinct_rows(data: Array) -> tuple[Array, Array]:
    """With few events many toys are the same: the first of each kind, and each toy's kind."""
    everything = np.arange(len(data))
    sample = data[:256, :: 1 + data.shape[1] // 64]
    fingerprints = np.einsum("tc,c->t", sample, np.sqrt(np.arange(sample.shape[1]) + np.pi))
    if len(np.unique(fingerprints)) > 0.9 * len(fingerprints):
        return everything, everything
    rows = np.ascontiguousarray(data).view(f"V{data.shape[1] * data.itemsize}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]
