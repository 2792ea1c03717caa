"""A pool of toys that grows in rounds, and can be tested at any μ at any time.

The rounds and their blocks are fixed by the model alone. So a result does not depend on who runs
the blocks, and a finer precision only appends to the work of a coarser one.
"""

import itertools
import math
import secrets
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.blocks import Block, Experiment, Mixture
from sheltie.inference.methods import Toys
from sheltie.inference.runners import Threads
from sheltie.inference.tails import Tails, spread
from sheltie.inference.tally import GROUPS, Tally
from sheltie.model import Array

# Called with the number of toys done, and the number now expected in all.
Progress: TypeAlias = Callable[[int, int], None]

HOPELESS = 0.05  # the share of toys with a failed fit at which a run is given up
FIRST_ROUND = 2048  # toys
REACH = 1.2  # standard deviations: how far from its sources a round is reweighted
BLOCK_WORK = 1e8  # multiply-adds in one gradient of all its toys at all its μ: about 0.2 s
BLOCK_NUMBERS = 1_000_000  # in its largest array
BLOCK_TOYS = 32_768


class ToyRun:
    """One run of toys on an analysis: its seed, and who runs and watches it."""

    def __init__(self, analysis: Analysis, method: Toys, progress: Progress | None) -> None:
        self.analysis, self.method, self.progress = analysis, method, progress
        self.seed = secrets.randbelow(10**9) if method.seed is None else int(method.seed)
        self.experiment = Experiment(
            analysis.statistic, analysis.ensemble, self.seed, analysis.is_discovery
        )
        # Once glibc has freed an array this large, it stops returning each block's memory to the
        # system, and the page faults that cost a fifth of the time on large models end.
        np.empty(4 * BLOCK_NUMBERS)
        self.runner = method.runner or Threads(method.workers)
        self._n_fitted = self._n_failed = 0
        self.expected_toys = self._reported = 0  # for the progress display only

    def count_failures(self, n_toys: int, n_failed: int) -> None:
        """Give up once so many fits have failed that no result could be trusted."""
        self._n_fitted, self._n_failed = self._n_fitted + n_toys, self._n_failed + n_failed
        if self._n_failed > 20 + HOPELESS * self._n_fitted:
            cause = (
                "the priors give absurd yields when drawn together; try the frequentist ensemble"
                if self.analysis.ensemble.is_hybrid
                else "something spoils the fits; `sheltie inspect` lists the usual causes"
            )
            raise ComputationError(
                f"fits failed in {self._n_failed} of {self._n_fitted} toys. Most likely {cause}"
            )

    def report(self, done: int, planned: int) -> None:
        """Tell the watcher, who never sees the count fall when old toys are tested anew."""
        self._reported = max(self._reported, done)
        if self.progress:
            self.progress(self._reported, max(planned, self.expected_toys))

    def settings(self, precision: float) -> dict[str, object]:
        """What decides when the run stops."""
        if self.method.n_toys is not None:
            return {"n_toys": self.method.n_toys}
        return {"precision": precision, "max_toys": self.method.max_toys}

    def summary(self, tally: Tally) -> dict[str, Any]:
        return {"n_toys": tally.n_toys, "n_failed": tally.n_failed, "seed": self.seed}

    def error_of(self, replicas: Array) -> float:
        """The error of a tail probability. That of plain toys is binomial, and never below 1/N."""
        if (n := self.method.n_toys) is None:
            return spread(replicas)
        p = min(float(replicas[0]), 1.0)
        return math.sqrt(p * (1 - p) / n) if p else 1 / n

    def unresolved(self, name: str, p: float) -> str:
        """A note on a tail that too few toys reached."""
        if (n := self.method.n_toys) is None:
            return f"{name} is unresolved: it is zero, or too small for weighted toys."
        return (
            f"{name} is unresolved: only {round(p * n)} of {n:,} plain toys reached the observed "
            "value. Without a fixed number of toys, importance sampling reaches such tails."
        )


class Round(NamedTuple):
    """Toys from one mixture, split into the cycles of each block."""

    mixture: Mixture
    blocks: list[range]


class Pool:
    """Toys in blocks that are sized for tests at `n_mus` signal strengths.

    Each round may have its own mixture, since a toy is weighted against the mixture it came from.
    """

    def __init__(self, run: ToyRun, n_mus: int) -> None:
        self.run, self.n_toys = run, 0
        likelihood, fitter = run.analysis.likelihood, run.analysis.statistic.fitter
        self._toys_per_block = min(
            max(BLOCK_WORK / (fitter.gradient_cost * (n_mus + 1)), 32),
            BLOCK_NUMBERS / (len(likelihood.observed) + len(likelihood.nominal)),
            BLOCK_TOYS,
        )
        self._rounds: list[Round] = []
        # For each μ, its tally and the number of rounds that were considered for it.
        self._tallies: dict[float, tuple[Tally, int]] = {}

    def grow(self, mixture: Mixture, budget: int, factor: float = math.sqrt(2)) -> bool:
        """Add a round that grows the pool by about `factor`, if `budget` toys leave room."""
        size = sum(mixture.shares)
        wanted = max(self.n_toys * (factor - 1), FIRST_ROUND - self.n_toys)
        cycles = min(max(round(wanted / size / GROUPS), 1) * GROUPS, (budget - self.n_toys) // size)
        if cycles > 0 or not self._rounds:
            self.add(mixture, max(cycles, 2))
            return True
        return False

    def add(self, mixture: Mixture, cycles: int) -> None:
        """Plan a round of `cycles` cycles, in an even number of blocks."""
        first = self._rounds[-1].blocks[-1].stop if self._rounds else 0
        n_toys = cycles * sum(mixture.shares)
        n_blocks = min(2 * math.ceil(n_toys / self._toys_per_block / 2), cycles)
        edges = [first + cycles * k // n_blocks for k in range(n_blocks + 1)]
        self._rounds.append(Round(mixture, [range(*ends) for ends in itertools.pairwise(edges)]))
        self.n_toys += n_toys

    def reaches(self, mu: float) -> bool:
        """Whether some round can be reweighted to `mu`."""
        return any(self._serves(mixture, mu) for mixture, _ in reversed(self._rounds))

    def tails(self, mus: Iterable[float]) -> dict[float, Tails]:
        """The tails at `mus` from all rounds that serve them, running the blocks that takes."""
        mus, analysis = sorted(mus), self.run.analysis
        done = {mu: self._tallies[mu][1] if mu in self._tallies else 0 for mu in mus}
        blocks, tested = [], []
        for index, (mixture, cycles) in enumerate(self._rounds):
            if missing := [mu for mu in mus if done[mu] <= index and self._serves(mixture, mu)]:
                path = analysis.hypotheses([0.0, *missing])
                observed = analysis.data.values(np.array(missing))
                blocks += [Block(mixture, part, path, observed) for part in cycles]
                tested += [missing] * len(cycles)

        parts = {mu: [self._tallies[mu][0]] if done[mu] else [] for mu in mus}
        n_left = sum(block.n_toys for block in blocks)
        results = self.run.runner.run(self.run.experiment, blocks) if blocks else ()
        for block, missing, tallies in zip(blocks, tested, results, strict=True):
            for mu, tally in zip(missing, tallies, strict=True):
                parts[mu].append(tally)
                if len(parts[mu]) > 16:
                    parts[mu] = [Tally.sum(parts[mu])]
            self.run.count_failures(block.n_toys, max(tally.n_failed for tally in tallies))
            n_left -= block.n_toys
            self.run.report(self.n_toys - n_left, self.n_toys)
        for mu, tallies in parts.items():
            total = Tally.sum(tallies) if len(tallies) > 1 else tallies[0]
            self._tallies[mu] = (total, len(self._rounds))
        return {mu: Tails(self._tallies[mu][0]) for mu in mus}

    def forget_all_but(self, mus: Iterable[float]) -> None:
        """Free the memory of the other tallies."""
        self._tallies = {mu: self._tallies[mu] for mu in mus if mu in self._tallies}

    def _serves(self, mixture: Mixture, mu: float) -> bool:
        """Whether a source lies so near the hypothesis `mu` that the weights stay tame."""
        analysis = self.run.analysis
        points = np.array([source.point for source in mixture.sources if source.tilt is None])
        if mu in points[:, analysis.statistic.poi]:
            return True
        return bool(analysis.distances(mu, points).min() < REACH)
