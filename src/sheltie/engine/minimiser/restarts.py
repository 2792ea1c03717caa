"""Searching for lower minima: from fixed draws of the nuisances, and from their other side."""

from typing import NamedTuple

import numpy as np

from sheltie.engine.minimiser.fitter import Fits, Fitter
from sheltie.engine.minimiser.minimise import TOLERANCE
from sheltie.model import Array

# How many further starts there are, and their spread in units of the constraints' widths.
USUAL_STARTS, WIDE_STARTS = (7, 1.0), (32, 3.0)
N_STARTS = 1 + USUAL_STARTS[0]
LARGE_PULL = 4.5  # widths; a fit that pulls a nuisance so far has left the region of one minimum
ON_BOUND = 1e-6  # a fit that converges towards a bound may stop this far short of it
DISTINCT = 0.1  # widths; minima that lie closer in every nuisance count as one


class Minima(NamedTuple):
    """For each fit the `lowest` minimum, and the `second` one, whose deviance is ∞ if none."""

    lowest: Fits
    second: Fits


def fit_with_restarts(
    fitter: Fitter, data: Array, starts: Array, *, held: int | Array | None = None
) -> Fits:
    """Like a precise `Fitter.fit`, but it gives the lowest of the minima from several starts."""
    return find_minima(fitter, data, starts, held=held).lowest


def find_minima(
    fitter: Fitter, data: Array, starts: Array, *, held: int | Array | None = None
) -> Minima:
    """Fit from `starts` and from draws around them. A large pull brings more and wider draws."""
    data, starts = np.atleast_2d(data), np.atleast_2d(starts)
    (n_fits,) = np.broadcast_shapes(len(data), len(starts))
    starts = np.broadcast_to(starts, (n_fits, starts.shape[1]))
    minima = _two_lowest(fitter, data, starts, starts, held, draws(fitter, *USUAL_STARTS))

    varied, widths = varied_nuisances(fitter)
    ends = minima.lowest.points[:, varied]
    is_on_bound = np.minimum(ends - fitter.lower[varied], fitter.upper[varied] - ends) < ON_BOUND
    is_far = np.abs(ends - fitter.likelihood.nominal[varied]) > LARGE_PULL * widths
    if (pulled := np.flatnonzero((is_on_bound | is_far).any(axis=1))).size:
        data = data if len(data) == 1 else data[pulled]
        held = held[pulled] if isinstance(held, np.ndarray) else held
        firsts, wide = minima.lowest.points[pulled], draws(fitter, *WIDE_STARTS)
        further = _two_lowest(fitter, data, firsts, starts[pulled], held, wide)
        for fits, others in zip(minima, further, strict=True):
            fits.keep_lower(pulled, others)
    return minima


def varied_nuisances(fitter: Fitter) -> tuple[Array, Array]:
    """The parameters with a Gaussian constraint that several bins share, and their widths."""
    likelihood, t = fitter.likelihood, fitter.tables
    is_varied = (t.constraints["parameter"] < t.n_shared) & (t.constraints["is_poisson"] == 0)
    is_varied &= (fitter.lower < fitter.upper)[likelihood.constrained]
    return likelihood.constrained[is_varied], likelihood.width[likelihood.n_bins :][is_varied]


def draws(fitter: Fitter, n: int, spread: float) -> Array:
    """Offsets [draw, parameter] of the varied nuisances, in opposite pairs and always the same."""
    varied, widths = varied_nuisances(fitter)
    n *= bool(len(varied))
    normals = np.random.default_rng(0).standard_normal(((n + 1) // 2, len(varied)))
    offsets = np.zeros((n, len(fitter.lower)))
    offsets[:, varied] = np.concatenate([normals, -normals])[:n] * spread * widths
    return offsets


def _two_lowest(
    fitter: Fitter,
    data: Array,
    firsts: Array,
    centres: Array,
    held: int | Array | None,
    offsets: Array,
) -> Minima:
    """The minima from `firsts`, and from the `offsets` around `centres`."""
    (n_fits, n_parameters), n_starts = firsts.shape, 1 + len(offsets)
    each_held = np.full(n_fits, -1 if held is None else held)
    others = centres[:, None] + offsets * (np.arange(n_parameters) != each_held[:, None, None])
    tried = fitter.fit(
        data if len(data) == 1 else np.repeat(data, n_starts, axis=0),
        np.concatenate([firsts[:, None], others], axis=1).reshape(n_fits * n_starts, n_parameters),
        held=np.repeat(each_held, n_starts) if isinstance(held, np.ndarray) else held,
        precise=True,
        optional=np.arange(n_fits * n_starts) % n_starts > 0,
    )
    deviance = np.where(tried.converged, tried.deviance, np.inf).reshape(n_fits, n_starts)
    first = np.arange(n_fits) * n_starts
    is_beaten = deviance.min(axis=1) < deviance[:, 0] - TOLERANCE
    lowest = tried.select(first + np.where(is_beaten, deviance.argmin(axis=1), 0))

    varied, widths = varied_nuisances(fitter)
    ends = tried.points[:, varied].reshape(n_fits, n_starts, len(varied))
    is_distinct = (np.abs(ends - lowest.points[:, None, varied]) > DISTINCT * widths).any(axis=2)
    deviance = np.where(is_distinct, deviance, np.inf)
    second = tried.select(first + deviance.argmin(axis=1))
    return Minima(lowest, second._replace(deviance=deviance.min(axis=1)))
