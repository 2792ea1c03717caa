"""Toy limits from one pool of toys (Berns, arXiv:2303.11290).

Toys from several sources are weighted to serve every μ, both hypotheses and all quantiles. The
search starts from the asymptotic limits but does not trust them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sheltie.errors import ComputationError
from sheltie.inference.asymptotic_limit import Crossings
from sheltie.inference.asymptotics import score_of
from sheltie.inference.blocks import Mixture
from sheltie.inference.brackets import Bracket, mu_at
from sheltie.inference.ensemble import Source
from sheltie.inference.pool import Pool, ToyRun
from sheltie.inference.tails import Tails, spread
from sheltie.inference.tally import BACKGROUND, SIGNAL
from sheltie.inference.tilting import Ladder, signal_slope
from sheltie.model import Array

MAX_PASSES = 80  # over the pool, in one round
FARTHEST_FROM_SOURCES = 1.5  # a limit that moves by more than this factor gets a new pool
JUMP = 0.03  # one value that holds this share of a tail makes CLs jump with μ


class Estimate(NamedTuple):
    """The toy limits after some round."""

    crossings: Crossings
    errors: Array  # [target]
    precision: float  # the relative error reached, counting those on the band's edges half
    n_toys: int
    n_failed: int


class LimitSearch:
    """Finds the limits at `cl` for each of `quantiles`, and then the observed one."""

    def __init__(self, run: ToyRun, cl: float, quantiles: Array, guesses: Array) -> None:
        self.run, self.alpha, self.quantiles = run, 1 - cl, quantiles
        self.limits = np.array(guesses)
        self.brackets = [Bracket(guess) for guess in guesses]
        self.leeway = np.full(len(guesses), 2.0)
        self.leeway[len(quantiles) // 2] = self.leeway[len(quantiles) :] = 1
        likelihood = run.analysis.likelihood
        # With one count, the order of the outcomes cannot change with μ.
        n_random = run.analysis.ensemble.n_random
        self.can_jump = n_random > 1 and bool(likelihood.is_count[:n_random].all())
        self._n_pools = 0
        self._new_pool()

    def rounds(self, budget: int) -> Iterator[Estimate]:
        """Ever better estimates, until `budget` toys are spent."""
        while self.pool.add_round(budget):
            yield self._settle(budget)
            for bracket in self.brackets:
                bracket.prune()
            self.pool.forget_all_but(self._mus())

    def _settle(self, budget: int) -> Estimate:
        """Test the pool at more signal strengths until each limit is bracketed."""
        for _ in range(MAX_PASSES):
            tails = self.pool.tails(self._mus())
            replicas = [self._read(target, tails) for target in range(len(self.brackets))]
            self.limits = np.array([limits[0] for limits in replicas])
            relative = np.array([spread(limits) for limits in replicas]) / self.limits
            precision = float(np.max(relative / self.leeway))
            if self._is_starved(tails):
                self._new_pool()
                self.pool.add_round(budget)
                continue
            refined = [
                bracket.refine(limit, max(error, precision / 3))
                for bracket, limit, error in zip(self.brackets, self.limits, relative, strict=True)
            ]
            if not any(refined):
                n_failed = max(t.tally.n_failed for t in tails.values())
                crossings = Crossings(self.limits, np.array(list(tails)), self._curves(tails))
                errors = relative * self.limits
                return Estimate(crossings, errors, precision, self.pool.n_toys, n_failed)
        mus = self._mus()
        raise ComputationError(
            f"the toy CLs does not cross {self.alpha:g} between μ = {mus[0]:.3g} and "
            f"{mus[-1]:.3g}; the nuisances may be able to cancel or mimic any signal"
        )

    def _mus(self) -> list[float]:
        return sorted({mu_at(site) for bracket in self.brackets for site in bracket.sites})

    def _tails_of(self, target: int, tails: Tails) -> Array:
        """CLs+b and CLb, as [hypothesis, replica]."""
        if target == len(self.quantiles):
            return tails.observed()
        return tails.at_quantile(BACKGROUND, self.quantiles[target])

    def _read(self, target: int, tails: dict[float, Tails]) -> Array:
        """The replicas of one limit."""
        bracket = self.brackets[target]
        own = [tails[mu_at(site)] for site in bracket.sites]
        clsb, clb = np.stack([self._tails_of(target, t) for t in own], axis=-1)
        if self.can_jump and not bracket.is_jumpy:
            bracket.is_jumpy = own[0].largest_step(SIGNAL, clsb[0, 0]) > JUMP and clsb[0, 0] < 0.5
        # A tail that no toy reached is at most some way below what the pool resolves.
        clsb = np.maximum(clsb, 1e-3 * self.alpha * clb)
        return bracket.read(score_of(self.alpha * clb) - score_of(clsb))

    def _curves(self, tails: dict[float, Tails]) -> Array:
        """CLs as [target, μ]."""
        columns = []
        for t in tails.values():
            clsb, clb = np.hstack(
                [t.estimates_at_quantiles(BACKGROUND, self.quantiles), t.observed()[:, :1]]
            )
            columns.append((clsb / (clb + 1e-300))[: len(self.brackets)])
        return np.transpose(columns)

    def _is_starved(self, tails: dict[float, Tails]) -> bool:
        """Whether the pool's sources lie too far from where the limits turned out to be."""
        moved = np.abs(np.log(self.limits / self._limits_of_pool)).max()
        fair_share = self.pool.n_toys / self.pool.cycle_size
        effective = min(t.tally.effective_toys[SIGNAL] for t in tails.values())
        return bool(moved > np.log(FARTHEST_FROM_SOURCES) or effective < fair_share / 2)

    def _new_pool(self) -> None:
        """Start again, with toys at the tested μ and in the tails that decide the limits."""
        analysis, mus = self.run.analysis, self._mus()
        if self._n_pools:
            for bracket, limit in zip(self.brackets, self.limits, strict=True):
                bracket.restart(limit)
            mus = self._mus()
        median = float(self.limits[len(self.quantiles) // 2])
        background, *signals = analysis.hypotheses([0.0, *mus])
        deficits = Ladder(
            analysis, background, -signal_slope(analysis, analysis.asimov(0.0), median)
        )
        lowest = -float(score_of(self.quantiles.min()))
        shares = [
            (Source(background), 5),
            (deficits.source(lowest / 2), 4),
            (deficits.source(lowest + 0.3), 4),
            *((Source(point), 1) for point in signals),
        ]
        if not analysis.model.blinded:
            mu = float(self.limits[-1])
            q, slope = (
                analysis.data.values(np.array([mu]))[0],
                signal_slope(analysis, analysis.data, mu),
            )
            for point in analysis.hypotheses([0.0, mu]):
                ladder = Ladder(analysis, point, -slope)
                distance = ladder.distance_to(q, mu, 1)
                if distance > 1:
                    shares.append((ladder.source(distance), 3))
        sources, counts = zip(*shares, strict=True)
        self.pool = Pool(self.run, Mixture(sources, counts, self._n_pools), len(mus))
        self._limits_of_pool = self.limits
        self._n_pools += 1
