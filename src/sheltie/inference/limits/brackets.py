"""Choosing the signal strengths at which toys are tested, and reading a limit from them.

They lie on a lattice, μ = 2^(site / SITES_PER_OCTAVE), so that a bracket that moves or narrows
keeps one of its ends.
"""

import math

import numpy as np

from sheltie.model import Array

SITES_PER_OCTAVE = 1280
WIDEST = 256  # sites between the two ends of a bracket: 15% in μ
STEEPEST = 0.7  # the most that the excess may change across a bracket, in σ
OVERSHOOT = 0.25  # how far a limit may lie outside its bracket, as a share of the width
COMB = range(-288, 289, 32)  # where CLs jumps with μ, these sites around a limit are tested


def mu_at(site: int) -> float:
    return 2 ** (site / SITES_PER_OCTAVE)


def site_of(mu: float) -> float:
    return math.log2(mu) * SITES_PER_OCTAVE


class Bracket:
    """The sites that pin down one limit. Within a round they only grow, so the search ends."""

    def __init__(self, guess: float) -> None:
        self.sites: list[int] = []
        self.is_jumpy, self._origin = False, round(site_of(guess)) - WIDEST // 2
        self._enclose(guess, WIDEST)
        self.pair = self.sites  # the two sites between which the limit was last found

    def read(self, excess: Array) -> Array:
        """The limit in each replica of `excess` [replica, site], which is positive if excluded.

        It is where the excess last rises through zero, interpolated or extrapolated linearly.
        """
        mus = np.array([mu_at(site) for site in self.sites])
        allowed = excess <= 0
        last = np.where(allowed.any(axis=1), len(mus) - 1 - allowed[:, ::-1].argmax(axis=1), 0)
        below, rows = np.minimum(last, len(mus) - 2), np.arange(len(excess))
        low, high = excess[rows, below], excess[rows, below + 1]
        limits = mus[below] - low / np.maximum(high - low, 1e-9) * np.diff(mus)[below]
        self.pair, self._rise = self.sites[below[0] :][:2], high[0] - low[0]
        return np.clip(limits, mus[0] / 2, mus[-1] * 2)

    def refine(self, limit: float, error: float) -> bool:
        """Add sites if those just `read` do not fix `limit` well within its relative `error`."""
        (low, high), site = self.pair, site_of(limit)
        width, before = high - low, len(self.sites)
        # Across a relative width w, a straight line misses a smooth curve by under w²/13.
        widest = SITES_PER_OCTAVE / math.log(2) * (error if self.is_jumpy else 1.8 * error**0.5)
        if not low - OVERSHOOT * width <= site <= high + OVERSHOOT * width:
            is_near = low - 2 * width < site < high + 2 * width
            self._enclose(limit, width if is_near else WIDEST)
        elif width > min(widest, WIDEST) or self._rise > STEEPEST:
            self._enclose(limit, width // (4 if self.is_jumpy or self._rise > 2 * STEEPEST else 2))
        if self.is_jumpy and not any(s >= site + COMB[-3] for s in self.sites):
            centre = self._origin + round((site - self._origin) / COMB.step) * COMB.step
            self.sites = sorted({*self.sites, *(centre + offset for offset in COMB)})
        return len(self.sites) > before

    def prune(self) -> None:
        """Before a new round, drop the sites that no longer matter."""
        if not self.is_jumpy:
            self.sites = self.pair

    def _enclose(self, mu: float, width: int) -> None:
        step = 2 ** int(math.log2(min(max(width, 1), WIDEST)))
        low = self._origin + math.floor((site_of(mu) - self._origin) / step) * step
        self.sites = sorted({*self.sites, low, low + step})
