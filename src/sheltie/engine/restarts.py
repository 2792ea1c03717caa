"""Fits to data and Asimov sets, which are worth a search for lower minima."""

import numpy as np

from sheltie.engine.fitter import Fits, Fitter
from sheltie.engine.strategy import TOLERANCE
from sheltie.model import Array

NEGATIVE = -1e-3  # events; a sample yield below this counts as negative
# How many further starts there are, and their spread in units of the constraints' widths.
USUAL_STARTS, WIDE_STARTS = (7, 1.0), (32, 3.0)
N_STARTS = 1 + USUAL_STARTS[0]


def fit_with_restarts(
    fitter: Fitter, data: Array, starts: Array, *, held: int | Array | None = None
) -> Fits:
    """Like a precise `Fitter.fit`, but each fit is also started at other nuisance values.

    The result is the minimum reached from the given start, unless another start finds a lower
    one in which no further sample yield is negative. Those are artefacts of the interpolation.
    A fit so strained that it ends on a nuisance's bound gets more and wider starts.
    """
    data, starts = np.atleast_2d(data), np.atleast_2d(starts)
    (n_fits,) = np.broadcast_shapes(len(data), len(starts))
    starts = np.broadcast_to(starts, (n_fits, starts.shape[1]))
    fits = _lowest(fitter, data, starts, starts, held, *USUAL_STARTS)

    varied = _varied(fitter)[0]
    ends = fits.points[:, varied]
    is_on_bound = np.minimum(ends - fitter.lower[varied], fitter.upper[varied] - ends) < 1e-6
    if (strained := np.flatnonzero(is_on_bound.any(axis=1))).size:
        data = data if len(data) == 1 else data[strained]
        held = held[strained] if isinstance(held, np.ndarray) else held
        firsts = fits.points[strained]
        fits.keep_lower(
            strained, _lowest(fitter, data, firsts, starts[strained], held, *WIDE_STARTS)
        )
    return fits


def _lowest(
    fitter: Fitter,
    data: Array,
    firsts: Array,
    centres: Array,
    held: int | Array | None,
    n_others: int,
    spread: float,
) -> Fits:
    """For each fit, the lowest sound minimum from `firsts` and from starts around `centres`."""
    (n_fits, n_parameters), (varied, widths) = firsts.shape, _varied(fitter)
    n_others *= bool(len(varied))
    draws = np.random.default_rng(0).standard_normal(((n_others + 1) // 2, len(varied)))
    offsets = np.zeros((n_others, n_parameters))
    offsets[:, varied] = np.concatenate([draws, -draws])[:n_others] * spread * widths

    n_starts, each_held = 1 + n_others, np.full(n_fits, -1 if held is None else held)
    others = centres[:, None] + offsets * (np.arange(n_parameters) != each_held[:, None, None])
    tried = fitter.fit(
        data if len(data) == 1 else np.repeat(data, n_starts, axis=0),
        np.concatenate([firsts[:, None], others], axis=1).reshape(n_fits * n_starts, n_parameters),
        held=np.repeat(each_held, n_starts) if isinstance(held, np.ndarray) else held,
        precise=True,
        optional=np.arange(n_fits * n_starts) % n_starts > 0,
    )
    deviance = np.where(tried.converged, tried.deviance, np.inf).reshape(n_fits, n_starts)
    chosen = np.arange(n_fits) * n_starts
    is_beaten = deviance.min(axis=1) < deviance[:, 0] - TOLERANCE
    chosen += np.where(is_beaten, deviance.argmin(axis=1), 0)
    return tried.select(chosen)


def _varied(fitter: Fitter) -> tuple[Array, Array]:
    """The parameters with a Gaussian constraint that several bins share, and their widths."""
    likelihood, t = fitter.likelihood, fitter.tables
    is_varied = (t.constraints["parameter"] < t.n_shared) & (t.constraints["is_poisson"] == 0)
    return likelihood.constrained[is_varied], likelihood.width[likelihood.n_bins :][is_varied]
