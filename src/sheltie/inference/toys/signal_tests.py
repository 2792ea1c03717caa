"""Toys for a value of μ against the background alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.hypothesis import FREE
from sheltie.inference.methods import Asymptotic, Toys, require_method
from sheltie.inference.notes import notes_on_toys
from sheltie.inference.profile import Starts
from sheltie.inference.statistics import SignalStatistic, statistic_kind
from sheltie.inference.toys.blocks import Mixture, Test
from sheltie.inference.toys.pool import Pool, Progress, growth
from sheltie.inference.toys.strata import Focus, Threshold
from sheltie.inference.toys.tails import Tails, binomial_error, spread
from sheltie.inference.toys.tally import BACKGROUND, SIGNAL
from sheltie.inference.toys.tilting import FARTHEST, Tilts
from sheltie.model import Array, Model
from sheltie.results.limit.record import BAND

APART = 8  # standard deviations; the toys of hypotheses farther apart get starts of their own
FAR = 3.5  # standard deviations; nearer tails are filled well enough from one direction
FIRST_ROUND = 384  # fitted toys
# A tail that so many drawn toys were aimed at, and that still has this relative error, is given up.
OUT_OF_REACH, HOPELESS = 20_000, 10


def prepared(
    model: Model, method: Asymptotic | Toys, *, is_discovery: bool = False
) -> tuple[Analysis, SignalStatistic, dict[str, Any]]:
    """What a verb starts from, with the settings that its result reports."""
    require_method(method)
    kind = statistic_kind(method.statistic, is_discovery=is_discovery)
    analysis = Analysis(model, method.ensemble)
    settings = {"poi": model.poi, "statistic": kind.name, "ensemble": method.ensemble}
    return analysis, kind(analysis.poi, is_discovery), settings


def tests_at(analysis: Analysis, statistic: SignalStatistic, mus: list[float]) -> list[Test]:
    """A `Test` for each of `mus`."""
    background, *signals = analysis.truths([0, *mus])
    observed, tests = statistic.of(analysis.data, mus), []
    distances = analysis.ensemble.distances(background, np.array(signals))
    for mu, signal, q, distance in zip(mus, signals, observed, distances, strict=True):
        null, tested = analysis.at(0), analysis.at(mu)
        points = {null.values: background, tested.values: signal}
        if distance > APART and statistic.needs_fits:
            points[FREE.values] = np.array([signal, background])
            for own, other in ((null, mu), (tested, 0)):
                points[own.values] = np.vstack(
                    [points[own.values], analysis.asimov(other).fit(own).points]
                )
        impossible = analysis.bins_without_background(mu).tolist() if statistic.is_discovery else ()
        starts = Starts((signal + background) / 2, frozendict(points))
        tests.append(
            Test(tested, np.array([signal, background]), float(q), starts, tuple(impossible))
        )
    return tests


def toy_settings(method: Toys, usual: float) -> dict[str, Any]:
    """What decides when the toys stop, if the `usual` precision is the default."""
    if method.n_toys is not None:
        return {"n_toys": method.n_toys}
    return {"precision": method.precision or usual, "max_toys": method.max_toys}


class SingleTest:
    """The `pool` for one value of μ, and its `tails`.

    They come from the fixed number of plain toys of the `method`, or else from weighted ones, until
    the relative error that `error_of` gives has `reached` the precision that is `wanted`.
    """

    def __init__(
        self,
        analysis: Analysis,
        statistic: SignalStatistic,
        mu: float,
        method: Toys,
        progress: Progress | None,
        error_of: Callable[[Tails], float],
        usual_precision: float,
    ) -> None:
        (self.test,) = tests_at(analysis, statistic, [mu])
        self.n_plain = method.n_toys
        self.wanted, self.reached = method.precision or usual_precision, 0.0
        self.pool = pool = Pool(
            statistic, analysis.fitter, analysis.ensemble, self.test, method, progress
        )
        if self.n_plain:
            (self.tails,) = pool.plain_tails([self.test], self.n_plain)
            return
        mixture, budget = self._mixture(analysis, statistic, mu), method.toy_budget(self.wanted)
        # A stratum may have a toy for each hypothesis, so half of what is left is safe.
        n_toys = min(pool.phases.first_round(FIRST_ROUND), budget // 2)
        while True:
            pool.add(mixture, n_toys)
            (self.tails,) = pool.tails({0: [self.test]})[0]
            self.reached = error = error_of(self.tails)
            more = pool.n_planned * (growth(error, error, usual_precision) - 1)
            n_toys = int(min(more, (budget - pool.n_toys) / 2))
            is_out_of_reach = error > HOPELESS and pool.n_drawn > OUT_OF_REACH
            if error <= self.wanted or is_out_of_reach or n_toys < pool.n_planned / 20:
                return
            pool.n_expected = int(min(pool.n_toys * min(error / self.wanted, 100) ** 2, budget))

    @property
    def notes(self) -> list[str]:
        return notes_on_toys(self.pool.n_toys, self.pool.n_failed, self.reached, self.wanted)

    def error_of(self, replicas: Array) -> float:
        """The error of a tail probability, which for plain toys is binomial."""
        return binomial_error(replicas[0], self.n_plain) if self.n_plain else spread(replicas)

    def unresolved(self, name: str, p: float) -> str:
        """A note on a tail that too few toys reached."""
        if (n := self.n_plain) is None:
            return f"{name} is unresolved: it is zero, or too small for weighted toys."
        return (
            f"{name} is unresolved: only {round(p * n)} of {n:,} plain toys reached the observed "
            "value. Without a fixed number of toys, importance sampling reaches such tails."
        )

    def _mixture(self, analysis: Analysis, statistic: SignalStatistic, mu: float) -> Mixture:
        """Both hypotheses, and sources across the expected band and at the observed statistic."""
        ensemble, work, test = analysis.ensemble, self.pool.work, self.test
        tested, other = (BACKGROUND, SIGNAL) if statistic.is_discovery else (SIGNAL, BACKGROUND)
        typical = analysis.asimov(mu if statistic.is_discovery else 0)
        slope = statistic.slope(analysis, typical, mu)
        tilts = Tilts(ensemble, test.truths[tested], slope)
        median = tilts.distance_to(statistic.of(typical, [mu])[0], work, test)
        band = [(median + offset, 2 if offset == 0 else 1) for offset in (-2, -1, 0, 1, 2)]
        shares = [(Source(truth), 3) for truth in test.truths]
        shares += [(tilts.source(d), n) for d, n in band if d > 0.5 and median < FARTHEST]
        shares.append((Tilts(ensemble, test.truths[other], slope).source(2.0), 1))
        thresholds = [Threshold(other, quantile, 0.05) for quantile in BAND]
        if analysis.model.blinded:
            focus = Focus(slope, (*thresholds, Threshold(other, 0.5, 0.5)))
            return Mixture.weighted(shares, focus, test.truths)

        if (at_data := statistic.slope(analysis, analysis.data, mu)).any() and test.observed:
            slope = at_data
        for hypothesis in [tested] if statistic.is_discovery else [tested, other]:
            tilts = Tilts(ensemble, test.truths[hypothesis], slope)
            distance = tilts.distance_to(test.observed, work, test)
            if hypothesis == tested:
                thresholds.append(Threshold(tested, float(ndtr(-distance)), 0.5))
            steps = [(distance, 8), (distance - 1.5, 2), (distance / 2, 1)]
            shares += [(tilts.source(d), n) for d, n in steps if d > 1]
            for sideways in _sideways(analysis, slope) if distance > FAR else ():
                tilts = Tilts(ensemble, test.truths[hypothesis], sideways)
                if (reach := tilts.distance_to(test.observed, work, test)) < distance + 1:
                    shares.append((tilts.source(reach), 3))
        return Mixture.weighted(shares, Focus(slope, tuple(thresholds)), test.truths)


def _sideways(analysis: Analysis, slope: Array) -> Iterator[Array]:
    """`slope` leaning further on each of the auxiliary data that it leans on most.

    Where a nuisance acts far from linearly, the edge of the tail bends, and much of the tail
    lies to one side of the straight way there.
    """
    likelihood = analysis.likelihood
    lean = np.where(likelihood.is_count, 0, np.abs(slope) * likelihood.width)
    for rank, column in enumerate(np.argsort(-lean)[:3]):
        for factor in (2, 3.5, 6) if rank == 0 else (2.5,):
            if lean[column] > 0:
                yield np.where(np.arange(len(slope)) == column, factor * slope, slope)
