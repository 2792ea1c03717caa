"""Fits to data and Asimov sets, which are worth a search for lower minima."""

import numpy as np

from sheltie.engine.fitter import TOLERANCE, Fits, Fitter
from sheltie.engine.likelihood import Likelihood
from sheltie.model import Array

N_STARTS = 8
NEGATIVE = -1e-3  # events; a sample yield below this counts as negative


def fit_with_restarts(
    fitter: Fitter, data: Array, starts: Array, *, held: int | Array | None = None
) -> Fits:
    """Like a precise `Fitter.fit`, but each fit is also started at other nuisance values.

    The result is the minimum reached from the given start, unless another start finds a lower
    one in which no further sample yield is negative. Those are artefacts of the interpolation.
    """
    likelihood = fitter.likelihood
    data, starts = np.atleast_2d(data), np.atleast_2d(starts)
    (n_fits,) = np.broadcast_shapes(len(data), len(starts))
    each_held = np.full(n_fits, -1 if held is None else held)
    offsets = _offsets(likelihood)
    n_starts = len(offsets)

    moves = np.arange(starts.shape[1]) != each_held[:, None, None]
    tried = fitter.fit(
        data if len(data) == 1 else np.repeat(data, n_starts, axis=0),
        (starts[:, None] + offsets * moves).reshape(n_fits * n_starts, -1),
        held=np.repeat(each_held, n_starts) if isinstance(held, np.ndarray) else held,
        precise=True,
        optional=np.arange(n_fits * n_starts) % n_starts > 0,
    )
    deviance = np.where(tried.converged, tried.deviance, np.inf).reshape(n_fits, n_starts)
    chosen = np.arange(n_fits) * n_starts
    for fit in np.flatnonzero(deviance.min(axis=1) < deviance[:, 0] - TOLERANCE):
        is_negative = likelihood.cell_yields(tried.points[chosen[fit] :][:n_starts]) < NEGATIVE
        is_artefact = (is_negative & ~is_negative[0]).any(axis=1)
        chosen[fit] += np.argmin(np.where(is_artefact, np.inf, deviance[fit]))
    return tried.select(chosen)


def _offsets(likelihood: Likelihood) -> Array:
    """[start, parameter]: none, then fixed draws from the constraints that several bins share."""
    t = likelihood.tables
    is_varied = (t.constraints["parameter"] < t.n_shared) & (t.constraints["is_poisson"] == 0)
    widths = likelihood.width[likelihood.n_bins :][is_varied]
    offsets = np.zeros((N_STARTS if len(widths) else 1, len(likelihood.nominal)))
    draws = np.random.default_rng(0).standard_normal((N_STARTS // 2, len(widths))) * widths
    mirrored = np.concatenate([draws, -draws])
    offsets[1:, likelihood.constrained[is_varied]] = mirrored[: len(offsets) - 1]
    return offsets
