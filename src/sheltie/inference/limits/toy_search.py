"""Toy limits. Each of the six has a stream of toys, thrown and fitted where its tails are decided.

Toys are weighted to serve both hypotheses and the nearby values of μ (Berns, arXiv:2303.11290). The
search starts from the asymptotic limits but does not trust them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.laws import score_of
from sheltie.inference.limits.asymptotic import Crossings
from sheltie.inference.limits.brackets import Bracket, mu_at
from sheltie.inference.methods import Toys
from sheltie.inference.statistics import SignalStatistic
from sheltie.inference.toys.blocks import Mixture, Test
from sheltie.inference.toys.pool import Pool, Progress, growth
from sheltie.inference.toys.signal_tests import tests_at
from sheltie.inference.toys.strata import Focus, Threshold
from sheltie.inference.toys.tails import RESOLVED, Tails, spread
from sheltie.inference.toys.tally import BACKGROUND, SIGNAL
from sheltie.inference.toys.tilting import Tilts
from sheltie.model import Array

PRECISION = 0.01
FIRST_ROUND, FEWEST = 128, 32  # fitted toys in a round of one limit
EDGE_LEEWAY = 2  # the band's four edges may have so many times the error of the other two
MAX_PASSES = 80  # over the pool, in one round
BEYOND_ALL = 30  # times the largest first guess; a limit beyond it counts as none
JUMP = 0.03  # one value that holds this share of a tail makes CLs jump with μ
AT_THRESHOLD = 0.85  # the share of the strata that crowd there
CLOSE = 1.14  # the ratio of values of μ that make one point of a CLs curve; a bracket has two
LEAP = 10  # standard deviations between the background and a signal at its expected limit


class Estimate(NamedTuple):
    """The toy limits after some round."""

    crossings: Crossings
    errors: Array  # [target]
    precision: float  # the relative error reached, counting those on the band's edges half


class _Target:
    """One limit: the expected one at a `quantile` of the background, or else the observed one."""

    def __init__(self, quantile: float | None, guess: float) -> None:
        self.quantile, self.limit, self.error = quantile, guess, np.inf
        self.leeway = 1 if quantile in (None, 0.5) else EDGE_LEEWAY
        self.bracket = Bracket(guess)
        self.tails: dict[int, Tails] = {}  # at the sites that were last read

    def tails_in(self, tails: Tails) -> Array:
        """CLs+b and CLb, as [hypothesis, replica]."""
        if self.quantile is None:
            return tails.observed()
        return tails.at_quantile(BACKGROUND, self.quantile)


def _require_steady_fits(analysis: Analysis, expected: Array) -> None:
    """If the fit to data leaps between minima as μ changes, so does CLs, and no search ends."""
    if analysis.ensemble.is_hybrid or not analysis.rejects_background:
        return
    truths = analysis.truths([0, *expected])
    if analysis.ensemble.distances(truths[0], truths[1:]).max() > LEAP:
        raise ComputationError(
            "the background alone fits the data very badly, and near μ = 0 its fit leaps between "
            "distant minima, so toys give no expected limit. Blind the model, use the asymptotic "
            "method, or test single values of μ with toys"
        )


class LimitSearch:
    """Finds the limits at `cl` for each of `quantiles`, and then the observed one."""

    def __init__(
        self,
        analysis: Analysis,
        statistic: SignalStatistic,
        cl: float,
        quantiles: Array,
        guesses: Array,
        method: Toys,
        progress: Progress | None,
    ) -> None:
        _require_steady_fits(analysis, guesses[: len(quantiles)])
        self.analysis, self.statistic = analysis, statistic
        self.alpha, self.quantiles, self.ceiling = 1 - cl, quantiles, BEYOND_ALL * guesses.max()
        self.targets = list(map(_Target, [*quantiles.tolist(), None], guesses, strict=False))
        # With one count, the order of the outcomes cannot change with μ.
        n_random = analysis.ensemble.n_random
        self.can_jump = n_random > 1 and bool(analysis.likelihood.is_count[:n_random].all())
        self._tests: dict[int, Test] = {}
        self._mixtures: dict[tuple[int, ...], Mixture] = {}
        tests = self._tests_at([site for target in self.targets for site in target.bracket.sites])
        median = tests[len(quantiles)]
        self.pool = Pool(statistic, analysis.fitter, analysis.ensemble, median, method, progress)
        self.wanted = method.precision or PRECISION
        self.budget = method.toy_budget(self.wanted)
        self._first_round = max(
            min(self.pool.phases.first_round(FIRST_ROUND), self.budget // 16), FEWEST
        )

    def precise_enough(self) -> Iterator[Estimate]:
        """The first estimate with the precision wanted, or the last allowed; then better ones."""
        growing = list(range(len(self.targets)))
        while growing:
            if (estimate := self._settle(growing)).precision <= self.wanted:
                yield estimate
            needed = self.pool.n_toys * min(estimate.precision / self.wanted, 100) ** 2
            self.pool.n_expected = int(min(needed, self.budget))
            growing = self._grow(estimate.precision)
        yield estimate

    def _grow(self, precision: float) -> list[int]:
        """Add a round for each of the least precise limits, if the budget allows. Returns which."""
        pool, wanted = self.pool, {}
        for k, target in enumerate(self.targets):
            target.bracket.prune()
            if (factor := growth(target.error / target.leeway, precision, PRECISION)) > 1:
                n_toys = min(pool.serving(test, k) for test in self._tests_at(target.bracket.pair))
                wanted[k] = max((factor - 1) * n_toys, FEWEST)
        # A stratum may have a toy for each hypothesis, so half of what is left is safe.
        share = min((self.budget - pool.n_toys) / 2 / max(sum(wanted.values()), 1), 1)
        growing = [k for k, n in wanted.items() if share * n >= FEWEST and share > 0.1]
        for k in growing:
            pool.add(self._mixture(k, self.targets[k].bracket.pair), int(share * wanted[k]), k)
        return growing

    def _settle(self, unsettled: list[int]) -> Estimate:
        """Test the toys of these targets at more values of μ until each limit is bracketed."""
        for _ in range(MAX_PASSES):
            self._tests_at([site for k in unsettled for site in self.targets[k].bracket.sites])
            tests = {k: self._tests_at(self.targets[k].bracket.sites) for k in unsettled}
            for k, own in tests.items():
                pairs = zip(self.targets[k].bracket.sites, own, strict=True)
                if beyond := [site for site, test in pairs if not self.pool.serving(test, k)]:
                    # Too few toys may understate their error, and then none follow. So even an
                    # edge of the band starts with more, unless fits are dear.
                    is_small = self.targets[k].leeway > 1 and self.pool.phases.n_ranked
                    n_toys = self._first_round * (1 if is_small else EDGE_LEEWAY)
                    self.pool.add(self._mixture(k, beyond), n_toys, k)
            for k, tails in self.pool.tails(tests).items():
                self._read(self.targets[k], tails)
            # Where quantiles nearly coincide, noise decides whose limit is given as the median.
            if band := sorted(self.targets[:-1], key=lambda target: target.limit):
                band[len(band) // 2].leeway = 1
            precision = max(target.error / target.leeway for target in self.targets)
            unsettled = [
                k
                for k, t in enumerate(self.targets)
                if k in unsettled
                and t.limit <= self.ceiling
                and t.bracket.refine(t.limit, max(t.error, precision / 3))
            ]
            if not unsettled:
                return self._estimate(precision)
        raise ComputationError(
            f"the toy CLs does not cross {self.alpha:g} between μ = {mu_at(min(self._tests)):.3g} "
            f"and {mu_at(max(self._tests)):.3g}; the nuisances may be able to cancel or mimic "
            "any signal"
        )

    def _tests_at(self, sites: list[int]) -> list[Test]:
        if new := sorted(set(sites) - self._tests.keys()):
            tests = tests_at(self.analysis, self.statistic, [mu_at(site) for site in new])
            self._tests |= zip(new, tests, strict=True)
        return [self._tests[site] for site in sites]

    def _read(self, target: _Target, tails: list[Tails]) -> None:
        """Set the limit and its relative error from the `tails` at the sites of its bracket."""
        bracket, target.tails = target.bracket, dict(zip(target.bracket.sites, tails, strict=True))
        clsb, clb = np.stack([target.tails_in(t) for t in tails], axis=-1)
        if self.alpha * clb[0].max() < 1e3 * RESOLVED:
            raise ComputationError(
                "the data lie so far below the background that toys cannot resolve CLb; check "
                "the model, or use the asymptotic limit"
            )
        if self.can_jump and not bracket.is_jumpy:
            bracket.is_jumpy = tails[0].largest_step(SIGNAL, clsb[0, 0]) > JUMP and clsb[0, 0] < 0.5
        # A tail that no toy reached is at most some way below what the pool resolves.
        clsb = np.maximum(clsb, 1e-3 * self.alpha * clb)
        replicas = bracket.read(score_of(self.alpha * clb) - score_of(clsb))
        target.limit = replicas[0]
        target.error = spread(replicas) / target.limit if target.limit <= self.ceiling else 0.0

    def _estimate(self, precision: float) -> Estimate:
        limits, errors = np.transpose([(t.limit, t.error * t.limit) for t in self.targets])
        errors[limits > self.ceiling] = limits[limits > self.ceiling] = np.inf
        # Noise, or a discrete step, can put neighbouring quantiles out of order.
        order, n_band = np.arange(len(limits)), len(self.quantiles)
        order[:n_band] = np.argsort(limits[:n_band], stable=True)
        return Estimate(Crossings(limits[order], *self._curves()), errors[order], precision)

    def _curves(self) -> tuple[Array, Array]:
        """Values of μ, and CLs there [target, μ]. Close ones are averaged: their toys differ."""
        groups: list[list[list[float]]] = []
        read = (pair for target in self.targets for pair in target.tails.items())
        for site, tails in sorted(read, key=lambda pair: pair[0]):
            expected = tails.estimates_at_quantiles(BACKGROUND, self.quantiles)
            clsb, clb = np.hstack([expected, tails.observed()[:, :1]])
            if not groups or mu_at(site) > CLOSE * groups[-1][0][0]:
                groups.append([])
            groups[-1].append([mu_at(site), *np.minimum(clsb / (clb + 1e-300), 1)])
        means = np.transpose([np.mean(group, axis=0) for group in groups])
        return means[0], means[1:][: len(self.targets)]

    def _mixture(self, k: int, sites: list[int]) -> Mixture:
        """Both hypotheses at `sites`, and their tilts towards the threshold of the target `k`."""
        if (key := (k, *sites)) in self._mixtures:
            return self._mixtures[key]
        analysis, ensemble = self.analysis, self.analysis.ensemble
        quantile, tests = self.targets[k].quantile, self._tests_at(sites)
        test, mu = tests[len(sites) // 2], mu_at(sites[len(sites) // 2])
        signals, background = [own.truths[SIGNAL] for own in tests], test.truths[BACKGROUND]
        typical = analysis.data if quantile is None else analysis.asimov(0)
        slope = self.statistic.slope(analysis, typical, mu)
        # How many standard deviations the threshold lies out, with the signal and without it.
        if quantile is None:
            tail_depth, depth = (
                Tilts(ensemble, truth, slope).distance_to(test.observed, self.pool.work, test)
                for truth in test.truths
            )
            threshold = Threshold(SIGNAL, float(ndtr(-tail_depth)), AT_THRESHOLD)
        else:
            depth, tail_depth = -score_of(np.array([quantile, self.alpha * quantile]))
            threshold = Threshold(BACKGROUND, quantile, AT_THRESHOLD)

        n = len(signals)
        shares = [(Source(background), 2 * n)]
        for tilts in (Tilts(ensemble, point, slope) for point in signals):
            shares += [(Source(tilts.point), 2), (tilts.source(0.7 * tail_depth), 4)]
        if depth or quantile is not None:
            tilts = Tilts(ensemble, background, slope if depth >= 0 else -slope)
            shares.append((tilts.source(abs(depth) + 0.2), 3 * n))
        self._mixtures[key] = Mixture.weighted(
            shares, Focus(slope, (threshold,)), np.array([*signals, background])
        )
        return self._mixtures[key]
