"""The large-sample distributions of statistics, with and without the signal, at several μ.

Each is a monotonic function of one standard normal variable. So all that follows is in terms of
*scores*: z such that P(statistic ≥ q) = Φ(z), which stay finite where probabilities underflow.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import log_ndtr, ndtri

from sheltie.model import Array

NARROWEST = 1e-150  # keeps a ratio finite where a statistic does not vary


class Law:
    """What the verbs ask of a distribution. Arrays have one entry for each μ."""

    def scores(self, q: Array) -> tuple[Array, Array]:
        """The scores of P(statistic ≥ q), with and without the signal."""
        raise NotImplementedError

    def expected_scores(self, given: Array, *, under_signal: bool) -> Array:
        """The other hypothesis's scores [quantile, μ], where one has the `given` scores."""
        raise NotImplementedError

    def span(self) -> tuple[float, float]:
        """A range of the statistic that shows both distributions at the first μ."""
        raise NotImplementedError


@dataclass(frozen=True)
class Wald(Law):
    """q = (μ − μ̂)²/σ² where μ̂ < μ, for a Gaussian μ̂. `separation` is μ/σ: √q on the Asimov set."""

    separation: Array

    @classmethod
    def of(cls, asimov: Array) -> Wald:
        return cls(np.maximum(np.sqrt(asimov), NARROWEST))

    def scores(self, q: Array) -> tuple[Array, Array]:
        return -np.sqrt(q), self.separation - np.sqrt(q)

    def expected_scores(self, given: Array, *, under_signal: bool) -> Array:
        return given[:, None] - self.separation

    def span(self) -> tuple[float, float]:
        return 0.0, float(self.separation[0] + 3.5) ** 2


class BoundedWald(Wald):
    """The same with μ̂ ≥ 0, which makes q linear in μ̂ beyond the separation."""

    def scores(self, q: Array) -> tuple[Array, Array]:
        a = self.separation
        root = np.where(np.sqrt(q) > a, (q + a**2) / (2 * a), np.sqrt(q))
        return -root, a - root

    def span(self) -> tuple[float, float]:
        return 0.0, float(self.separation[0] * (self.separation[0] + 7))


class DiscoveryWald(Wald):
    """q = μ̂²/σ² where μ̂ > 0."""

    def scores(self, q: Array) -> tuple[Array, Array]:
        return self.separation - np.sqrt(q), -np.sqrt(q)


@dataclass(frozen=True)
class Gaussians(Law):
    """Two Gaussians, with `means` and `widths` as [with or without the signal, μ]."""

    means: Array
    widths: Array

    def scores(self, q: Array) -> tuple[Array, Array]:
        (signal, background), widths = self.means, np.maximum(self.widths, NARROWEST)
        return (signal - q) / widths[0], (background - q) / widths[1]

    def expected_scores(self, given: Array, *, under_signal: bool) -> Array:
        own = 0 if under_signal else 1
        return self.scores(self.means[own] - given[:, None] * self.widths[own])[1 - own]

    def span(self) -> tuple[float, float]:
        low, high = self.means[:, 0] + [-4, 4] * self.widths[:, 0]
        return float(low), float(high)


def cls_of(signal_scores: Array, background_scores: Array) -> Array:
    """CLs = Φ(z_s+b) / Φ(z_b), computed in logarithms, and at most 1."""
    return np.exp(np.minimum(log_ndtr(signal_scores) - log_ndtr(background_scores), 0))


def score_of(p: Array | float) -> Array:
    """Φ⁻¹(p), kept finite."""
    return ndtri(np.clip(p, 1e-300, 1 - 1e-9))
