"""Toy limits from one pool of toys (Berns, arXiv:2303.11290).

Toys from several sources are weighted to serve every μ, both hypotheses and all quantiles. The
search starts from the asymptotic limits but does not trust them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.laws import score_of
from sheltie.inference.limits.asymptotic import Crossings
from sheltie.inference.limits.brackets import Bracket, mu_at
from sheltie.inference.limits.sources import limit_mixture
from sheltie.inference.toy_run import ToyRun
from sheltie.inference.toys.blocks import Mixture
from sheltie.inference.toys.pool import Pool
from sheltie.inference.toys.tails import RESOLVED, Tails, spread
from sheltie.inference.toys.tally import BACKGROUND, GROUPS, SIGNAL
from sheltie.model import Array

MAX_PASSES = 80  # over the pool, in one round
LEAP = 10  # standard deviations; an expected limit lies about 1 to 4 from the background
BEYOND_ALL = 30  # times the largest first guess; a limit beyond it counts as none
JUMP = 0.03  # one value that holds this share of a tail makes CLs jump with μ


class Estimate(NamedTuple):
    """The toy limits after some round."""

    crossings: Crossings
    errors: Array  # [target]
    precision: float  # the relative error reached, counting those on the band's edges half
    n_toys: int
    n_failed: int


def _require_steady_fits(analysis: Analysis, expected: Array) -> None:
    """If the fit to data leaps between minima as μ changes, so does CLs, and no search ends."""
    if analysis.ensemble.is_hybrid or not analysis.rejects_background:
        return
    if analysis.distances(0.0, analysis.hypotheses(expected)).min() > LEAP:
        raise ComputationError(
            "the background alone fits the data very badly, and near μ = 0 its fit leaps between "
            "distant minima, so toys give no expected limit. Blind the model, use the asymptotic "
            "method, or test single values of μ with toys"
        )


class LimitSearch:
    """Finds the limits at `cl` for each of `quantiles`, and then the observed one."""

    def __init__(self, run: ToyRun, cl: float, quantiles: Array, guesses: Array) -> None:
        _require_steady_fits(run.analysis, guesses[: len(quantiles)])
        self.run, self.alpha, self.quantiles = run, 1 - cl, quantiles
        self.limits = np.array(guesses)
        self.ceiling = BEYOND_ALL * guesses.max()
        self.brackets = [Bracket(guess) for guess in guesses]
        self.leeway = np.full(len(guesses), 2.0)
        self.leeway[len(quantiles) // 2] = self.leeway[len(quantiles) :] = 1
        likelihood = run.analysis.likelihood
        # With one count, the order of the outcomes cannot change with μ.
        n_random = run.analysis.ensemble.n_random
        self.can_jump = n_random > 1 and bool(likelihood.is_count[:n_random].all())
        self.pool = Pool(run, len(self._mus()))
        self._neediest: int | None = None

    def rounds(self, budget: int) -> Iterator[Estimate]:
        """Ever better estimates, until `budget` toys are spent."""
        while self.pool.grow(self._mixture(), budget):
            yield self._settle(budget)
            for bracket in self.brackets:
                bracket.prune()
            self.pool.forget_all_but(self._mus())

    def _settle(self, budget: int) -> Estimate:
        """Test the pool at more signal strengths until each limit is bracketed."""
        for _ in range(MAX_PASSES):
            if beyond := [mu for mu in self._mus() if not self.pool.reaches(mu)]:
                mixture = self._mixture(beyond)
                if not self.pool.grow(mixture, budget, 1.2):
                    self.pool.add(mixture, GROUPS)  # over the budget, or there is no limit to give
            tails = self.pool.tails(self._mus())
            replicas = [self._read(target, tails) for target in range(len(self.brackets))]
            self.limits = np.array([limits[0] for limits in replicas])
            relative = np.array([spread(limits) for limits in replicas]) / self.limits
            has_none = self.limits > self.ceiling
            relative[has_none] = 0
            shortfall = relative / self.leeway
            precision, self._neediest = float(shortfall.max()), int(shortfall.argmax())
            refined = [
                limit <= self.ceiling and bracket.refine(limit, max(error, precision / 3))
                for bracket, limit, error in zip(self.brackets, self.limits, relative, strict=True)
            ]
            if not any(refined):
                n_failed = max(t.tally.n_failed for t in tails.values())
                # Noise, or a discrete step, can put neighbouring quantiles out of order.
                order = np.arange(len(self.limits))
                order[: len(self.quantiles)] = np.argsort(
                    self.limits[: len(self.quantiles)], kind="stable"
                )
                limits = np.where(has_none, np.inf, self.limits)
                crossings = Crossings(limits[order], np.array(list(tails)), self._curves(tails))
                errors = np.where(has_none, np.inf, relative * self.limits)[order]
                return Estimate(crossings, errors, precision, self.pool.n_toys, n_failed)
        mus = self._mus()
        raise ComputationError(
            f"the toy CLs does not cross {self.alpha:g} between μ = {mus[0]:.3g} and "
            f"{mus[-1]:.3g}; the nuisances may be able to cancel or mimic any signal"
        )

    def _mixture(self, further_mus: Sequence[float] = ()) -> Mixture:
        """Sources for the limits as they now stand, and more of them for the least precise."""
        pairs = [[mu_at(site) for site in bracket.pair] for bracket in self.brackets]
        for mu in further_mus:
            for pair, bracket in zip(pairs, self.brackets, strict=True):
                pair += [mu] * (mu in map(mu_at, bracket.sites) and mu not in pair)
        return limit_mixture(self.run.analysis, self.alpha, self.quantiles, pairs, self._neediest)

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
        if self.alpha * clb[0].max() < 1e3 * RESOLVED:
            raise ComputationError(
                "the data lie so far below the background that toys cannot resolve CLb; check "
                "the model, or use the asymptotic limit"
            )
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
