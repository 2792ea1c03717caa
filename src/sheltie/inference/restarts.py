"""Rival minima: whether a model's toys have them, and where to start fits so as to find them.

A p-value is valid only if the statistic is one function of the data, but the restarts that a fit
to data gets would make toys eight times as slow. So a few pilot toys get them all, and the others
get only those that changed the pilot's statistic.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sheltie.engine import Fits, Fitter
from sheltie.engine.minimiser.restarts import USUAL_STARTS, draws, varied_nuisances
from sheltie.model import Array

CLEARLY_LOWER = 0.02  # a gain in deviance that tells two minima apart
# The root mean square error that missed minima may leave in a statistic. It moves a tail of 5% by
# 1 to 2%, and a limit by a quarter of that.
HARMLESS = 0.2


class Restarts(NamedTuple):
    """The further starts of a fit.

    One is its first minimum with each of the `flipped` parameters on the other of its two `sides`.
    The others lie at `offsets` from its first start.
    """

    flipped: Array  # [flipped] parameter
    sides: Array  # [low or high, flipped]
    offsets: Array  # [start, parameter]

    @classmethod
    def none(cls) -> Restarts:
        return cls(np.zeros(0, int), np.zeros((2, 0)), np.zeros((0, 0)))

    def improve(
        self, fits: Fits, fitter: Fitter, data: Array, starts: Array, options: Mapping[str, Any]
    ) -> Fits:
        """`fits`, which `Fitter.fit` gave with these arguments, lowered by the further starts."""
        further = [starts + offset for offset in self.offsets]
        for other in [self.flip(fits.points), *further] if len(self.flipped) else further:
            if (held := options["held"]) is not None:
                other[..., held] = starts[..., held]
            again = fitter.fit(data, other, optional=True, **options)
            fits.keep_lower(np.arange(len(fits.deviance)), again)
        return fits

    def flip(self, points: Array) -> Array:
        (low, high), flipped = self.sides, points.copy()
        flipped[:, self.flipped] = np.where(points[:, self.flipped] < (low + high) / 2, high, low)
        return flipped


def promising_restarts(fitter: Fitter, data: Array, points: Array, held: int | None) -> Restarts:
    """The fewest restarts that give the pilot `data` the right fits from one or two `points`."""
    offsets = draws(fitter, *USUAL_STARTS)
    if not len(offsets):
        return Restarts.none()

    def fit(starts: Array, around: Array) -> Fits:
        """From `starts` [start, toy, parameter], with an infinite deviance where it fails."""
        rows = np.tile(np.arange(len(data)), len(starts))
        starts = starts.reshape(len(rows), -1)
        fits = fitter.fit(data, starts, rows=rows, held=held, around=around, optional=True)
        return fits._replace(deviance=np.where(fits.converged, fits.deviance, np.inf))

    centres = np.vstack([np.zeros(offsets.shape[1]), offsets])[:, None] + np.zeros((len(data), 1))
    tried = [fit(centres + point, point) for point in points]
    # As [hypothesis, start, toy], where start 0 is the plain one.
    deviance = np.reshape([fits.deviance for fits in tried], (-1, len(centres), len(data)))
    is_usable = np.isfinite(deviance[:, 0]).all(axis=0)
    if not is_usable.any() or _error(deviance[..., is_usable], [0]) < HARMLESS / 2:
        return Restarts.none()

    ends = np.reshape([fits.points for fits in tried], (*deviance.shape, -1))
    flips = _flips(fitter, ends[:, :, is_usable], deviance[..., is_usable])
    flipped = [
        fit(flips.flip(own[0])[None], point).deviance[None]
        for own, point in zip(ends, points, strict=True)
    ]
    deviance = np.concatenate([deviance, flipped], axis=1)[..., is_usable]
    chosen = [0, len(centres)]
    while _error(deviance, chosen) > 1.5 * HARMLESS:
        unused = sorted(set(range(len(centres))) - set(chosen))
        chosen.append(min(unused, key=lambda start: _error(deviance, [*chosen, start])))
    return flips._replace(offsets=offsets[np.array(chosen[2:], int) - 1])


def _error(deviance: Array, starts: list[int]) -> float:
    """How far the deviance, or the difference of two, is off with only these `starts`."""
    missed = deviance[:, starts].min(axis=1) - deviance.min(axis=1)
    return float(np.sqrt(np.mean((missed[0] - missed[1:].sum(axis=0)) ** 2)))


def _flips(fitter: Fitter, points: Array, deviance: Array) -> Restarts:
    """The nuisances that moved most on the way to a lower minimum, and between which values."""
    varied, widths = varied_nuisances(fitter)
    hypothesis, toy = np.nonzero(deviance.min(axis=1) < deviance[:, 0] - CLEARLY_LOWER)
    before = points[hypothesis, 0, toy]
    after = points[hypothesis, deviance.argmin(axis=1)[hypothesis, toy], toy]
    moved = varied[np.argmax(np.abs(after - before)[:, varied] / widths, axis=1)]
    ends = np.sort([before[range(len(moved)), moved], after[range(len(moved)), moved]], axis=0)
    flipped = np.unique(moved)
    sides = np.transpose([np.median(ends[:, moved == p], axis=1) for p in flipped])
    return Restarts.none()._replace(flipped=flipped, sides=sides)
