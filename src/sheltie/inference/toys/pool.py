"""A pool of toys that grows in rounds, and can be tested at any μ at any time.

The rounds and their blocks are fixed by the model alone. So a result does not depend on who runs
the blocks, and a finer precision only appends to the work of a coarser one.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sheltie.inference.toy_run import ToyRun
from sheltie.inference.toys.blocks import Block, Mixture
from sheltie.inference.toys.tails import Tails
from sheltie.inference.toys.tally import GROUPS, Tally

FIRST_ROUND = 2048  # toys
REACH = 1.2  # standard deviations: how far from its sources a round is reweighted
BLOCK_WORK = 1e8  # multiply-adds in one gradient of all its toys at all its μ: about 0.2 s
BLOCK_NUMBERS = 2_000_000  # in its largest array
BLOCK_TOYS = 32_768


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
        width = len(likelihood.observed) + len(likelihood.nominal)
        affordable = min(BLOCK_WORK / (fitter.gradient_cost * n_mus), BLOCK_NUMBERS / width)
        # A small block leaves lanes idle, so a large model may have five times the memory.
        self._toys_per_block = np.clip(affordable, min(128, 5 * BLOCK_NUMBERS / width), BLOCK_TOYS)
        # Once glibc has freed an array this large, it stops returning each block's memory to the
        # system, and the page faults that cost a fifth of the time on large models end.
        np.empty(4_000_000)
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
