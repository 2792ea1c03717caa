"""A pool of toys that grows in rounds, and can be put to any test at any time.

The rounds and their blocks are fixed by the model and the seed. So a result does not depend on who
runs the blocks, and a finer precision only appends to the work of a coarser one.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.engine import Fitter
from sheltie.errors import ComputationError
from sheltie.inference.ensemble import Ensemble
from sheltie.inference.methods import Toys, choose_seed
from sheltie.inference.restarts import Restarts
from sheltie.inference.runners import Threads
from sheltie.inference.statistics import Statistic
from sheltie.inference.toys.blocks import Block, Mixture, Test
from sheltie.inference.toys.costs import Phases, block_size
from sheltie.inference.toys.pilot import with_needed_restarts
from sheltie.inference.toys.tails import Tails
from sheltie.inference.toys.tally import Tally
from sheltie.inference.toys.work import BlockWork

# Called with the number of toys fitted, and the number now expected in all.
type Progress = Callable[[int, int], None]
type Round = list[Block]

REACH = 0.9  # standard deviations: how far from its centres a round is reweighted
MOST_GROWTH = 4.0  # in one round, since a small pool knows its error only roughly


class Pool:
    """Toys for a `statistic`, in independent *streams* of rounds.

    Each round may have its own mixture, since a toy is weighted against the mixture it came from.
    A pilot at the `typical` test finds the restarts that the toys need.
    """

    def __init__(
        self,
        statistic: Statistic,
        fitter: Fitter,
        ensemble: Ensemble,
        typical: Test,
        method: Toys,
        progress: Progress | None,
    ) -> None:
        work = BlockWork(statistic, fitter, ensemble, Restarts.none(), choose_seed(method.seed))
        self.work = with_needed_restarts(work, typical) if statistic.needs_fits else work
        self.typical = typical
        self.runner, self.progress = method.runner or Threads(method.workers), progress
        self.n_planned = self.n_expected = 0  # fitted toys; the second is for `progress` only
        self._rounds: dict[int, list[Round]] = defaultdict(list)
        # For each stream and test: its tally, and the number of rounds that were considered for it.
        self._tallies: dict[tuple[int, Test], tuple[list[Tally], int]] = {}
        self._counts: dict[tuple[int, int], tuple[int, int, int]] = {}  # of each block
        self.n_drawn = self.n_toys = self.n_failed = 0
        # Once glibc has freed an array this large, it stops returning each block's memory to the
        # system, and the page faults that cost a fifth of the time on large models end.
        np.empty(4_000_000)

    @cached_property
    def phases(self) -> Phases:
        return Phases.of(self.work, self.typical)

    @property
    def summary(self) -> dict[str, Any]:
        """The fields of a result that describe its toys."""
        counts = {"n_toys": self.n_toys, "n_drawn": self.n_drawn, "n_failed": self.n_failed}
        return counts | {"seed": self.work.seed}

    def add(self, mixture: Mixture, n_toys: int, stream: int = 0) -> None:
        """Plan a round in which about `n_toys` are fitted, or so many for each plain source."""
        rounds, is_plain = self._rounds[stream], mixture.focus is None
        first = rounds[-1][-1].first + rounds[-1][-1].n_drawn if rounds else 0
        ratio, n_ranked = (len(mixture.sources), 0) if is_plain else self.phases[:2]
        n_blocks = math.ceil(n_toys / block_size(self.work, ratio, is_plain))
        if is_plain or n_blocks > 1:  # an even number keeps two threads busy to the end
            n_blocks = min(n_blocks + n_blocks % 2, n_toys)
        blocks = []
        for start, stop in itertools.pairwise(n_toys * k // n_blocks for k in range(n_blocks + 1)):
            n, place = stop - start, first + (start if is_plain else start * ratio)
            n_fitted = n * ratio if is_plain else n
            blocks.append(Block(mixture, stream, place, n * ratio, n_fitted, n * n_ranked))
            self.n_planned += blocks[-1].n_toys
        rounds.append(blocks)

    def serving(self, test: Test, stream: int = 0) -> int:
        """The number of toys in the rounds of a stream that can be reweighted to `test`."""
        rounds = (blocks for blocks in self._rounds[stream] if self._serves(blocks, test))
        return sum(block.n_toys for blocks in rounds for block in blocks)

    @one_blas_thread()
    def tails(self, wanted: Mapping[int, Sequence[Test]]) -> dict[int, list[Tails]]:
        """The tails of the tests of each stream, after running the blocks that are missing."""
        blocks: list[Block] = []
        parts: dict[tuple[int, Test], list[Tally]] = {}
        for stream, tests in wanted.items():
            done = {test: self._tallies.get((stream, test), ([], 0)) for test in tests}
            parts |= {(stream, test): tallies for test, (tallies, _) in done.items()}
            for index, own in enumerate(self._rounds[stream]):
                if new := tuple(t for t in tests if done[t][1] <= index and self._serves(own, t)):
                    blocks += [block._replace(tests=new) for block in own]
        for block, tallies in zip(blocks, self.runner.run(self.work, blocks), strict=True):
            for test, tally in zip(block.tests, tallies, strict=True):
                (known := parts[block.stream, test]).append(tally)
                if len(known) > 16:
                    known[:] = [Tally.sum(known)]
            self._count(block, tallies[0])
        # Tallies of the tests that a stream no longer asks for are dropped, to free their memory.
        self._tallies = {key: kept for key, kept in self._tallies.items() if key[0] not in wanted}
        for (stream, test), tallies in parts.items():
            self._tallies[stream, test] = [Tally.sum(tallies)], len(self._rounds[stream])
        return {s: [Tails(self._tallies[s, t][0][0]) for t in tests] for s, tests in wanted.items()}

    def plain_tails(self, tests: Sequence[Test], n_toys: int) -> list[Tails]:
        """The tails from `n_toys` plain toys for each truth, which all `tests` share."""
        self.add(Mixture.plain(tests[0].truths), n_toys)
        return self.tails({0: tests})[0]

    def _serves(self, blocks: Round, test: Test) -> bool:
        """Whether a centre lies so near the test's first truth that the weights stay tame."""
        truth, centres = test.truths[0], blocks[0].mixture.centres[:-1]
        if not len(centres) or (centres == truth).all(axis=1).any():
            return True
        return bool(self.work.ensemble.distances(truth, centres).min() < REACH)

    def _count(self, block: Block, tally: Tally) -> None:
        """A block that is tested anew has no new toys. Give up if too many fits have failed."""
        before = self._counts.get((block.stream, block.first), (0, 0, 0))
        now = np.maximum(before, (tally.n_drawn, tally.n_fitted, tally.n_failed))
        self._counts[block.stream, block.first] = tuple(now)
        totals = now - before + (self.n_drawn, self.n_toys, self.n_failed)
        self.n_drawn, self.n_toys, self.n_failed = totals.tolist()
        if self.n_failed > 20 + self.work.statistic.most_failed * self.n_toys:
            raise ComputationError(
                f"fits failed in {self.n_failed} of {self.n_toys} toys; `sheltie inspect` lists "
                "what usually spoils fits"
            )
        if self.progress:
            self.progress(self.n_toys, max(self.n_toys, self.n_planned, self.n_expected))


def growth(error: float, worst: float, usual: float) -> float:
    """By what factor toys with this `error` should grow, when the `worst` of all is as given.

    It aims at the `usual` precision, and from there in small steps, whatever precision is wanted.
    """
    goal = usual if worst > usual else worst / 2**0.25
    return float(np.clip(1.1 * (error / goal) ** 2, 1.2, MOST_GROWTH)) if error > goal else 1.0
