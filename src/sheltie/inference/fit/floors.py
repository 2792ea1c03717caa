"""Fits that rest on a floor at zero, where the likelihood has a kink.

The curvature of a kink is zero or infinite, and says nothing about errors.
"""

import numpy as np

from sheltie.engine import Likelihood
from sheltie.model import Array
from sheltie.model.validation import NO_EVENTS

BEND = 1e-3  # of a cell's scale: how far below zero the rounding of its floor still bends D


def floored_bins(likelihood: Likelihood, point: Array) -> Array:
    """Which bins of the likelihood have no events, and no positive yield at `point`."""
    is_empty = likelihood.observed[: likelihood.n_bins] < NO_EVENTS
    return is_empty & (likelihood.yields(point) < 1e-9) & (likelihood.tables.exposure > 0)


def without_floored_bins(likelihood: Likelihood, point: Array) -> Likelihood:
    """`likelihood` with its `floored_bins` dropped."""
    exposure = np.where(floored_bins(likelihood, point), 0.0, likelihood.tables.exposure)
    return likelihood.with_tables(exposure=exposure)


def above_floors(likelihood: Likelihood, point: Array) -> Likelihood:
    """`likelihood` with the slopes of the upper side, in each cell that rests on its floor."""
    if not np.any(likelihood.templates(point) < 0):
        return likelihood
    return continued_through_floors(likelihood, point)[0]


def continued_through_floors(likelihood: Likelihood, point: Array) -> tuple[Likelihood, Array]:
    """`likelihood` without the floors that `point` is on or above, and the samples on them.

    The samples are counted through all channels. The yields at `point` do not change.
    """
    t, cells = likelihood.tables, likelihood.cells
    floored = likelihood.templates(point)
    bare = likelihood.with_tables(floor_level=np.full(len(t.nominal), -np.inf)).templates(point)
    is_above = bare > -BEND * t.cell_scale
    continued = likelihood.with_tables(
        nominal=t.nominal + is_above * (floored - bare),
        floor_level=np.where(is_above, -np.inf, t.floor_level),
    )
    is_resting = (is_above & (floored > bare))[cells.position] & (t.exposure[cells.bin] > 0)
    return continued, np.unique(cells.sample[is_resting])
