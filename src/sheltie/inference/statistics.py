"""The test statistics. With D(μ) the deviance minimised over the nuisances, and μ̂ the best fit:

    qtilde, q   D(μ) − D(μ̂) if μ̂ < μ, else 0; qtilde keeps μ̂ ≥ 0
    q0          D(0) − D(μ̂), with μ̂ ≥ 0
    tevatron    D(μ) − D(0)
    lep         the same, with the nuisances at nominal

To add one, derive it from `SignalStatistic`, give it a `Law`, and list it in `STATISTICS`. Weighted
toys are aimed along its one `slope`, so a tail with two sides needs plain toys.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from sheltie.errors import InputError
from sheltie.inference.hypothesis import Hypothesis
from sheltie.inference.laws import BoundedWald, DiscoveryWald, Gaussians, Law, Wald
from sheltie.model import Array
lazy from sheltie.inference.analysis import Analysis
lazy from sheltie.inference.ensemble import Source
lazy from sheltie.inference.profile import Profile

ROUNDING = 1e-12  # of a deviance; its square root would show as a Z that is not quite zero
FAR_ABOVE = 10  # times the tested μ; a toy's μ̂ beyond it gives q = 0 and need not be followed
LEAST_YIELD = 1e-12  # stands for an empty bin under a logarithm


class Outcome(NamedTuple):
    values: Array  # [data set, tested]
    details: Array  # [data set, number] anything else that is wanted of the first toys

    @classmethod
    def of(cls, values: Array) -> Outcome:
        return cls(values, values[:, :0])


class Statistic:
    """A function of a data set, through its fits. The same code serves the data and the toys."""

    name: ClassVar[str]
    needs_fits: ClassVar[bool] = True
    is_positive: ClassVar[bool] = True  # if not, its values may lie many widths away from zero
    most_failed: ClassVar[float] = 0.05  # the share of toys with a failed fit that ends a run

    @property
    def key(self) -> str:
        """Text that two statistics on one model share only if they give the same values."""
        return repr(self)

    @property
    def sign(self) -> int:
        """1 if large values are extreme, and −1 if small ones are."""
        return 1

    def values(self, profile: Profile, tested: Sequence[Hypothesis], needed: Array) -> Outcome:
        """The statistic of each data set in `profile`, where it is `needed` [data set, tested]."""
        raise NotImplementedError


@dataclass(frozen=True)
class SignalStatistic(Statistic):
    """D(numerator) − D(denominator), which tests a value μ of the parameter `poi`.

    For a discovery, μ is the signal to be expected, and the background alone is what is tested.
    """

    poi: int
    is_discovery: bool
    tests_signal: ClassVar[bool] = True
    tests_background: ClassVar[bool] = False

    def numerator(self, tested: Hypothesis) -> Hypothesis:
        return tested

    def denominator(self, highest: float) -> Hypothesis:
        """What the numerator is measured against. No μ above `highest` needs telling apart."""
        raise NotImplementedError

    def is_zero(self, mu_hat: Array, mu: float) -> Array:
        """Where the μ of the denominator's fit makes the statistic zero, with no other fit."""
        return np.zeros(len(mu_hat), bool)

    def law(self, analysis: Analysis, mus: Array) -> Law:
        """The asymptotic distribution at `mus`."""
        raise NotImplementedError

    def values(self, profile: Profile, tested: Sequence[Hypothesis], needed: Array) -> Outcome:
        mus, numerators = [h.values[self.poi] for h in tested], list(map(self.numerator, tested))
        if not profile.is_batch:
            profile.fit_each(numerators)  # together they are quicker
        best = profile.fit(self.denominator(FAR_ABOVE * max(mus) if profile.is_batch else math.inf))
        deviance = np.full(needed.shape, -np.inf)
        for k, (mu, numerator) in enumerate(zip(mus, numerators, strict=True)):
            rows = np.flatnonzero(needed[:, k] & ~self.is_zero(best.points[:, self.poi], mu))
            deviance[rows, k] = profile.fit(numerator, rows).deviance
        # The fits of the numerators may have led to a lower `best`.
        is_zero = np.transpose([self.is_zero(best.points[:, self.poi], mu) for mu in mus])
        values = np.where(is_zero | np.isinf(deviance), 0, deviance - best.deviance[:, None])
        return Outcome.of(np.where(values > ROUNDING, values, 0) if self.is_positive else values)

    def of(self, profile: Profile, mus: Sequence[float] | Array) -> Array:
        """The values at `mus` on the one data set of `profile`."""
        tested = [Hypothesis.of({self.poi: mu}) for mu in mus]
        return self.values(profile, tested, np.ones((1, len(mus)), bool)).values[0]

    def compared(self, profile: Profile, mu: float) -> Array:
        """The two points, without and with signal, whose likelihoods set the statistic's slope."""
        return profile.fit_each(
            [self.numerator(Hypothesis.of({self.poi: m})) for m in (0, mu)]
        ).points

    def slope(self, analysis: Analysis, profile: Profile, mu: float) -> Array:
        """The change of the data [column] that makes the statistic more extreme the fastest."""
        likelihood = analysis.likelihood
        without, with_signal = likelihood.expected(self.compared(profile, mu))
        ratio = np.maximum(with_signal, LEAST_YIELD) / np.maximum(without, LEAST_YIELD)
        slope = np.where(
            likelihood.is_count, np.log(ratio), (with_signal - without) / likelihood.width**2
        )
        slope[analysis.ensemble.n_random :] = 0
        return slope if self.is_discovery else -slope


class Q(SignalStatistic):
    name = "q"
    lowest: ClassVar[float] = -math.inf  # of μ̂

    def denominator(self, highest: float) -> Hypothesis:
        return Hypothesis(ranges=frozendict({self.poi: (self.lowest, highest)}))

    def is_zero(self, mu_hat: Array, mu: float) -> Array:
        return mu_hat >= mu

    def law(self, analysis: Analysis, mus: Array) -> Law:
        return Wald.of(self.of(analysis.asimov(0), mus))


class QTilde(Q):
    name, lowest = "qtilde", 0.0

    def law(self, analysis: Analysis, mus: Array) -> Law:
        return BoundedWald.of(self.of(analysis.asimov(0), mus))


class Q0(SignalStatistic):
    name, tests_signal, tests_background = "q0", False, True

    def numerator(self, tested: Hypothesis) -> Hypothesis:
        return Hypothesis.of({self.poi: 0})

    def denominator(self, highest: float) -> Hypothesis:
        return Hypothesis(ranges=frozendict({self.poi: (0.0, math.inf)}))

    def is_zero(self, mu_hat: Array, mu: float) -> Array:
        return mu_hat <= 0

    def law(self, analysis: Analysis, mus: Array) -> Law:
        return DiscoveryWald.of(np.concatenate([self.of(analysis.asimov(mu), [mu]) for mu in mus]))

    def compared(self, profile: Profile, mu: float) -> Array:
        hypotheses = [Hypothesis.of({self.poi: 0}), self.denominator(math.inf)]
        return profile.fit_each(hypotheses).points


class Tevatron(SignalStatistic):
    name, is_positive, tests_background = "tevatron", False, True

    @property
    def sign(self) -> int:
        return -1 if self.is_discovery else 1

    def denominator(self, highest: float) -> Hypothesis:
        return self.numerator(Hypothesis.of({self.poi: 0}))

    def law(self, analysis: Analysis, mus: Array) -> Law:
        with_signal = np.concatenate([self.of(analysis.asimov(mu), [mu]) for mu in mus])
        means = np.array([with_signal, self.of(analysis.asimov(0), mus)])
        return Gaussians(means, 2 * np.sqrt(np.abs(means)))


class Lep(Tevatron):
    name, needs_fits = "lep", False

    def numerator(self, tested: Hypothesis) -> Hypothesis:
        return replace(tested, is_profiled=False)

    def law(self, analysis: Analysis, mus: Array) -> Law:
        means, widths = np.transpose([self._moments(analysis, mu) for mu in mus], (2, 1, 0))
        return Gaussians(means, widths)

    def _moments(self, analysis: Analysis, mu: float) -> list[tuple[float, float]]:
        """The mean and width with the signal, then without it.

        The statistic is linear in the counts, with slopes a. So given the nuisances its variance
        is Σ ν a², and to that comes the variance of its mean over the nuisances that toys draw.
        """
        ensemble, n_bins = analysis.ensemble, analysis.likelihood.n_bins
        without, with_signal = ensemble.asimov(self.compared(analysis.data, mu))[:, :n_bins]
        slope = 2 * np.log(np.maximum(without, LEAST_YIELD) / np.maximum(with_signal, LEAST_YIELD))
        moments = []
        for point in analysis.truths([mu, 0]):
            means, variances = [], []
            for values in ensemble.priors.quadrature:
                counts = ensemble.means(Source(point), values)[:, :n_bins]
                means.append(
                    np.einsum("tb,b->t", counts, slope) + 2 * np.sum(with_signal - without)
                )
                variances.append(np.einsum("tb,b->t", counts, slope**2))
            moments.append((float(np.mean(means)), math.sqrt(np.mean(variances) + np.var(means))))
        return moments


STATISTICS = frozendict({kind.name: kind for kind in (QTilde, Q, Q0, Tevatron, Lep)})


def statistic_kind(name: str | None, *, is_discovery: bool = False) -> type[SignalStatistic]:
    """The statistic of that name, or the default one. Raises InputError if it cannot serve."""
    kind = STATISTICS[name] if name else Q0 if is_discovery else QTilde
    if is_discovery and not kind.tests_background:
        others = ", ".join(other.name for other in STATISTICS.values() if other.tests_background)
        raise InputError(f"{name} tests a signal; for a significance use one of {others}")
    if not (is_discovery or kind.tests_signal):
        raise InputError(f"{name} tests the background alone, so it gives no CLs and no limits")
    return kind
