"""The large-sample distributions of the statistics.

Each is a monotonic function of one standard normal variable. So all that follows is in terms of
*scores*: z such that P(statistic ≥ q) = Φ(z), which stay finite where probabilities underflow.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.model import Array

NARROWEST = 1e-150  # keeps a ratio finite where a statistic does not vary


class Laws(NamedTuple):
    """The distribution of a statistic with and without the signal, at each of several μ.

    For the profile statistics, `separation` is √q on the Asimov set: μ/σ. For ``tevatron`` and
    ``lep`` the rest are the means and widths of two Gaussians.
    """

    name: str
    separation: Array
    signal_mean: Array
    signal_width: Array
    background_mean: Array
    background_width: Array

    def scores(self, q: Array) -> tuple[Array, Array]:
        """The scores of P(statistic ≥ q), with and without the signal."""
        if self.name in ("tevatron", "lep"):
            return (
                (self.signal_mean - q) / self.signal_width,
                (self.background_mean - q) / self.background_width,
            )
        a, root = self.separation, np.sqrt(q)
        if self.name == "q0":
            return a - root, -root
        if self.name == "qtilde":
            root = np.where(root > a, (q + a**2) / (2 * a), root)
        return -root, a - root

    def expected_scores(self, given: Array, *, under_signal: bool) -> Array:
        """The other hypothesis's scores [quantile, μ], where one has the `given` scores."""
        given = given[:, None]
        if self.name not in ("tevatron", "lep"):
            return given - self.separation
        if under_signal:
            return self.scores(self.signal_mean - given * self.signal_width)[1]
        return self.scores(self.background_mean - given * self.background_width)[0]


def laws(analysis: Analysis, mus: Array) -> Laws:
    """The `Laws` at `mus`. For ``q0``, μ is the strength of the signal to be discovered."""
    name = analysis.statistic.name
    unused = np.zeros(len(mus))
    if name == "lep":
        moments = np.transpose([_lep_moments(analysis, mu) for mu in mus])
        return Laws(name, unused, *moments)

    def on_signal_asimov() -> Array:
        return np.array([analysis.asimov(mu).values(np.array([mu]))[0] for mu in mus])

    q = on_signal_asimov() if name == "q0" else analysis.asimov(0.0).values(mus)
    if name != "tevatron":
        return Laws(name, np.maximum(np.sqrt(q), NARROWEST), unused, unused, unused, unused)
    means = (on_signal_asimov(), q)
    widths = [np.maximum(2 * np.sqrt(np.abs(mean)), NARROWEST) for mean in means]
    return Laws(name, unused, means[0], widths[0], means[1], widths[1])


def _lep_moments(analysis: Analysis, mu: float) -> list[float]:
    """The mean and width of the ``lep`` statistic with the signal, then without it.

    It is linear in the counts, with slopes a. So given the nuisances its variance is Σ ν a², and
    to that comes the variance of its mean over the nuisances that toys draw.
    """
    ensemble, statistic = analysis.ensemble, analysis.statistic
    n_bins = analysis.likelihood.n_bins
    without, with_signal = ensemble.asimov(statistic.nominal_points(np.array([0, mu])))[:, :n_bins]
    slope = 2 * np.log(np.maximum(without, 1e-12) / np.maximum(with_signal, 1e-12))
    at_zero_counts = 2 * np.sum(with_signal - without)
    moments = []
    for point in analysis.hypotheses([mu, 0.0]):
        means, variances = [], []
        for values in ensemble.priors.quadrature:
            counts = ensemble.means(Source(point), values)[:, :n_bins]
            means.append(np.einsum("tb,b->t", counts, slope) + at_zero_counts)
            variances.append(np.einsum("tb,b->t", counts, slope**2))
        moments += [np.mean(means), max(np.sqrt(np.mean(variances) + np.var(means)), NARROWEST)]
    return moments


def cls_of(signal_scores: Array, background_scores: Array) -> Array:
    """CLs = Φ(z_s+b) / Φ(z_b), computed in logarithms, and at most 1."""
    return np.exp(np.minimum(log_ndtr(signal_scores) - log_ndtr(background_scores), 0))


def score_of(p: Array | float) -> Array:
    """Φ⁻¹(p), kept finite."""
    return ndtri(np.clip(p, 1e-300, 1 - 1e-9))
