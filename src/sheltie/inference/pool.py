"""A pool of toys that grows in rounds, and can be tested at any μ at any time.

The rounds and their blocks are fixed by the model alone. So a result does not depend on who runs
the blocks, and a finer precision only appends to the work of a coarser one.
"""

import itertools
import math
import secrets
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from sheltie.inference.analysis import Analysis
from sheltie.inference.blocks import Block, Experiment, Mixture
from sheltie.inference.methods import Toys
from sheltie.inference.runners import Threads
from sheltie.inference.tails import Tails, spread
from sheltie.inference.tally import GROUPS, Tally
from sheltie.model import Array

# Called with the number of toys done, and the number now expected in all.
Progress: TypeAlias = Callable[[int, int], None]

FIRST_ROUND = 2048  # toys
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
        self.runner = method.runner or Threads(method.workers)
        self.expected_toys = 0  # for the progress display only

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


class Pool:
    """Toys from one `mixture`, in blocks sized for tests at `n_mus` signal strengths."""

    def __init__(self, run: ToyRun, mixture: Mixture, n_mus: int) -> None:
        self.run, self.mixture = run, mixture
        self.cycle_size = sum(mixture.shares)
        likelihood, fitter = run.analysis.likelihood, run.analysis.statistic.fitter
        toys_per_block = min(
            BLOCK_WORK / (fitter.gradient_cost * (n_mus + 1)),
            BLOCK_NUMBERS / (len(likelihood.observed) + len(likelihood.nominal)),
            BLOCK_TOYS,
        )
        self._block_cycles = max(1, int(max(toys_per_block, 16) / self.cycle_size))
        self._blocks: list[range] = []
        # For each μ, its tally and the number of blocks in it.
        self._tallies: dict[float, tuple[Tally, int]] = {}

    @property
    def n_toys(self) -> int:
        return self._blocks[-1].stop * self.cycle_size if self._blocks else 0

    def add_round(self, budget: int) -> bool:
        """Grow by about √2, within `budget` toys. Returns whether there was room."""
        wanted = max(self.n_toys * math.sqrt(2), FIRST_ROUND) / self.cycle_size
        cycles = max(round(wanted / GROUPS * 2) * GROUPS // 2, GROUPS)
        cycles = max(cycles, self.n_toys // self.cycle_size + GROUPS // 2)
        return self.grow_to(min(cycles, max(budget // self.cycle_size, 1)))

    def grow_to(self, cycles: int) -> bool:
        """Plan blocks up to `cycles` cycles in all. Returns whether there are new ones."""
        first = self.n_toys // self.cycle_size
        if cycles <= first:
            return False
        n_blocks = 2 * math.ceil((cycles - first) / self._block_cycles / 2)
        edges = np.unique(np.linspace(first, cycles, n_blocks + 1).astype(int)).tolist()
        self._blocks += itertools.starmap(range, itertools.pairwise(edges))
        return True

    def tails(self, mus: Iterable[float]) -> dict[float, Tails]:
        """The tails at `mus` from all planned toys, running whichever blocks that still takes."""
        mus = sorted(mus)
        done = {mu: self._tallies[mu][1] if mu in self._tallies else 0 for mu in mus}
        blocks, tested = [], []
        for missing, indices in itertools.groupby(
            range(len(self._blocks)), key=lambda index: [mu for mu in mus if done[mu] <= index]
        ):
            if missing:
                path = self.run.analysis.hypotheses([0.0, *missing])
                observed = self.run.analysis.data.values(np.array(missing))
                for index in indices:
                    blocks.append(Block(self.mixture, self._blocks[index], path, observed))
                    tested.append(missing)

        parts = {mu: [self._tallies[mu][0]] if done[mu] else [] for mu in mus}
        results = self.run.runner.run(self.run.experiment, blocks) if blocks else ()
        for block, missing, tallies in zip(blocks, tested, results, strict=True):
            for mu, tally in zip(missing, tallies, strict=True):
                parts[mu].append(tally)
                if len(parts[mu]) > 16:
                    parts[mu] = [Tally.sum(parts[mu])]
            if self.run.progress:
                expected = max(self.n_toys, self.run.expected_toys)
                self.run.progress(block.cycles.stop * self.cycle_size, expected)
        for mu, tallies in parts.items():
            total = Tally.sum(tallies) if len(tallies) > 1 else tallies[0]
            self._tallies[mu] = (total, len(self._blocks))
        return {mu: Tails(self._tallies[mu][0]) for mu in mus}

    def forget_all_but(self, mus: Iterable[float]) -> None:
        """Free the memory of the other tallies."""
        self._tallies = {mu: self._tallies[mu] for mu in mus}
