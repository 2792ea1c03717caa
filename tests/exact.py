"""Counting experiments, with their results by enumeration and quadrature."""

import bisect

import numpy as np
from scipy import optimize, special, stats

from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, ShapeSys

BAND = stats.norm.cdf([-2, -1, 0, 1, 2])
TIE = 1e-4


def counting(s, b, n, *modifiers):
    samples = [Sample("signal", [s], [NormFactor("mu")]), Sample("background", [b], modifiers)]
    return Model([Channel("sr", samples, [n])], poi="mu")


def on_off(s, b, tau, n):
    """The off region expects and sees `tau` events."""
    return counting(s, b, n, ShapeSys("off", [b / np.sqrt(tau)]))


def uncertain(s, b, n, size, kind):
    """A background that is b (1 + size θ) or b (1 + size)^θ."""
    if kind == "gaussian":
        return counting(s, b, n, HistoSys("rate", [b * (1 + size)], [b * (1 - size)]))
    return counting(s, b, n, NormSys("rate", 1 + size, 1 / (1 + size), interpolation="code1"))


def six(limit):
    return np.array([*limit.expected, limit.observed])


def six_errors(limit):
    return np.array([*limit.expected_error, limit.observed_error])


def backgrounds(b, size=0.0, kind="gaussian"):
    """Nodes and weights for an integral over the uncertain background."""
    theta = np.linspace(-9, 9, 1801) if size else np.zeros(1)
    values = b * (1 + size * theta) if kind == "gaussian" else b * (1 + size) ** theta
    return values, stats.norm.pdf(theta) / stats.norm.pdf(theta).sum()


def counting_limits(s, b, n, size=0.0, kind="gaussian"):
    """The five expected limits and the observed one, for a statistic that falls with the count."""
    values, weights = backgrounds(b, size, kind)

    def at_most(count, mu):
        return weights @ special.pdtr(count, np.maximum(values + mu * s, 0))

    def limit(count):
        return optimize.brentq(lambda mu: at_most(count, mu) / at_most(count, 0) - 0.05, 0, 1e5)

    counts = range(int(b * (1 + 6 * size) + 6 * np.sqrt(b) + 10))
    band = [bisect.bisect_left(counts, p, key=lambda count: at_most(count, 0)) for p in BAND]
    return np.array([*map(limit, band), limit(n)])


def counting_p(b, n, size=0.0, kind="gaussian"):
    values, weights = backgrounds(b, size, kind)
    return weights @ stats.poisson.sf(n - 1, np.maximum(values, 0))


class OnOff:
    """n ~ Poisson(μs + γb) and m ~ Poisson(γτ), with all fits in closed form."""

    def __init__(self, s, b, tau, n, most=60):
        self.s, self.b, self.tau, self.observed = s, b, tau, (n, tau)
        self.n, self.m = (grid.ravel() for grid in np.mgrid[:most, :most].astype(float))

    def gamma(self, mu, n, m):
        s, b, total = mu * self.s, self.b, self.b + self.tau
        half = (b * (n + m) - total * s) / 2
        return np.clip((half + np.sqrt(half**2 + total * b * m * s)) / (total * b), 1e-10, 10)

    def cost(self, mu, gamma, n, m):
        on, off = mu * self.s + gamma * self.b, gamma * self.tau
        return 2 * (on - special.xlogy(n, on) + off - special.xlogy(m, off))

    def profile(self, mu, n, m):
        """−2 ln λ(μ) with μ̂ ≥ 0, and μ̂."""
        best = np.maximum((n - self.b * np.clip(m / self.tau, 1e-10, 10)) / self.s, 0)
        lowest = self.cost(best, self.gamma(best, n, m), n, m)
        return self.cost(mu, self.gamma(mu, n, m), n, m) - lowest, best

    def qtilde(self, mu, n, m):
        t, best = self.profile(mu, n, m)
        return np.where(best > mu, 0, t)

    def probabilities(self, mu):
        gamma = self.gamma(mu, *self.observed)
        on = stats.poisson.pmf(self.n, mu * self.s + gamma * self.b)
        return on * stats.poisson.pmf(self.m, gamma * self.tau)

    def cls(self, mu):
        """At the five quantiles, then for the data."""
        q = self.qtilde(mu, self.n, self.m)
        signal, background = self.probabilities(mu), self.probabilities(0)
        order = np.argsort(-q)
        at_quantiles = q[order][np.searchsorted(np.cumsum(background[order]), BAND)]
        tails = q >= np.append(at_quantiles, self.qtilde(mu, *self.observed))[:, None] - TIE
        return (tails @ signal) / (tails @ background)

    def limits(self, low, high):
        """The largest μ of a fine grid that is not excluded."""
        mus = np.geomspace(low, high, int(1000 * np.log(high / low)))
        allowed = np.array([self.cls(mu) for mu in mus]) >= 0.05
        return np.array([mus[column].max() for column in allowed.T])

    def p(self):
        q, observed = self.profile(0, self.n, self.m)[0], self.profile(0, *self.observed)[0]
        return self.probabilities(0)[q >= observed - TIE].sum()
