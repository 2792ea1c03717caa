"""Fits that rest on a floor at zero, where the likelihood has a kink.

The curvature of a kink is zero or infinite, and says nothing about errors.
"""

import numpy as np

from sheltie.engine import Likelihood
from sheltie.model import Array
from sheltie.model.validation import NO_EVENTS

BEND = 1e-3  # of a cell's scale: how far below zero the rounding of its floor still bends D
ZERO_YIELD = 1e-9  # events; a fit that rests on a bin's floor ends this near to it


def floored_bins(likelihood: Likelihood, point: Array) -> Array:
    """Which bins of the likelihood have no events, and no positive yield at `point`."""
    is_empty = likelihood.observed[: likelihood.n_bins] < NO_EVENTS
    return is_empty & (likelihood.yields(point) < ZERO_YIELD) & (likelihood.tables.exposure > 0)


def without_floored_bins(likelihood: Likelihood, point: Array) -> Likelihood:
    """`likelihood` with its `floored_bins` dropped."""
    exposure = np.where(floored_bins(likelihood, point), 0.0, likelihood.tables.exposure)
    return likelihood.with_tables(exposure=exposure)


def above_floors(likelihood: Likelihood, point: Array) -> Likelihood:
    """`likelihood` with the slopes of the upper side, in each cell that rests on its floor."""
    floored = likelihood.templates(point)
    return _continued(likelihood, point, floored)[0] if np.any(floored < 0) else likelihood


def continued_through_floors(likelihood: Likelihood, point: Array) -> tuple[Likelihood, Array]:
    """`likelihood` without the floors that `point` is on or above, and the samples on them.

    The samples are counted through all channels. The yields at `point` do not change.
    """
    continued, is_resting = _continued(likelihood, point, likelihood.templates(point))
    cells = likelihood.cells
    is_counted = is_resting[cells.position] & (likelihood.tables.exposure[cells.bin] > 0)
    return continued, np.unique(cells.sample[is_counted])


def _continued(likelihood: Likelihood, point: Array, floored: Array) -> tuple[Likelihood, Array]:
    """The same from the `floored` templates, with whether each of them rests on its floor."""
    t = likelihood.tables
    bare = likelihood.with_tables(floor_level=np.full(len(t.nominal), -np.inf)).templates(point)
    is_above = bare > -BEND * t.cell_scale
    continued = likelihood.with_tables(
        nominal=t.nominal + is_above * (floored - bare),
        floor_level=np.where(is_above, -np.inf, t.floor_level),
    )
    return continued, is_above & (floored > bare)
