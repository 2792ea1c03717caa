"""Toys at one signal strength, for CLs and for the significance."""

from collections.abc import Callable, Iterator

import numpy as np

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.toy_run import ToyRun
from sheltie.inference.toys.blocks import Mixture
from sheltie.inference.toys.pool import Pool
from sheltie.inference.toys.tails import Tails
from sheltie.inference.toys.tilting import FARTHEST, Ladder, signal_slope
from sheltie.model import Array

FAR = 3.5  # standard deviations; nearer tails are filled well enough from one direction


def run_test(run: ToyRun, mu: float, precision: float, error_of: Callable[[Tails], float]) -> Tails:
    """Throw the fixed number of plain toys, or else weighted ones until `error_of` is small."""
    analysis, method = run.analysis, run.method
    background, signal = analysis.hypotheses([0.0, mu])
    if method.n_toys is not None:
        pool = Pool(run, 1)
        pool.add(Mixture((Source(signal), Source(background)), (1, 1), plain=True), method.n_toys)
        return pool.tails([mu])[mu]

    shares = [(Source(background), 4), (Source(signal), 4), *_tail_sources(run, mu)]
    pool, mixture = Pool(run, 1), Mixture.of(shares)
    budget = method.toy_budget(precision)
    while pool.grow(mixture, budget):
        tails = pool.tails([mu])[mu]
        error = error_of(tails)
        # Tails that the sources were aimed at and still missed are out of reach.
        if error <= precision or (error == np.inf and pool.n_toys > 20_000):
            break
        run.expected_toys = int(min(pool.n_toys * min(error / precision, 100) ** 2, budget))
    return tails


def _tail_sources(run: ToyRun, mu: float) -> list[tuple[Source, int]]:
    """Sources at the observed statistic, and across the expected band."""
    analysis, sign = run.analysis, run.experiment.sign
    background, signal = analysis.hypotheses([0.0, mu])
    tested, other = (background, signal) if analysis.is_discovery else (signal, background)
    towards = 1 if analysis.is_discovery else -1

    typical = analysis.asimov(mu if analysis.is_discovery else 0.0)
    ladder = Ladder(analysis, tested, towards * signal_slope(analysis, typical, mu))
    median = ladder.distance_to(typical.values(np.array([mu]))[0], mu, sign)
    band = [(median + offset, 2 if offset == 0 else 1) for offset in (-2, -1, 0, 1, 2)]
    shares = [(ladder.source(d), n) for d, n in band if d > 0.5 and median < FARTHEST]
    shares.append((Ladder(analysis, other, ladder.slope).source(2.0), 1))
    if analysis.model.blinded:
        return shares

    q = analysis.data.values(np.array([mu]))[0]
    slope = towards * signal_slope(analysis, analysis.data, _compared_mu(analysis, mu))
    for point in [tested] if analysis.is_discovery else [tested, other]:
        ladder = Ladder(analysis, point, slope)
        distance = ladder.distance_to(q, mu, sign)
        steps = [(distance, 8), (distance - 1.5, 2), (distance / 2, 1)]
        shares += [(ladder.source(d), n) for d, n in steps if d > 1]
        for sideways in _sideways(analysis, slope) if distance > FAR else ():
            ladder = Ladder(analysis, point, sideways)
            if (reach := ladder.distance_to(q, mu, sign)) < distance + 1:
                shares.append((ladder.source(reach), 3))
    return shares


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


def _compared_mu(analysis: Analysis, mu: float) -> float:
    """The μ that the statistic sets against zero on the data."""
    if analysis.statistic.name != "q0":
        return mu
    return float(analysis.data.best.points[0, analysis.statistic.poi])
