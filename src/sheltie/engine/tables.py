"""A model as flat tables, which is all that the kernels know of it.

A *cell* is one bin of one sample. Parameters are renumbered: first the fitted ones that are
*shared* between bins, then the fitted ones that are *local* to one bin, then the rest. Every
table of terms is sorted by sample, and a sample holds the ranges that belong to it.
"""

from typing import NamedTuple

import numpy as np

from sheltie.model import Array

# Code 0 and code 1 have |θ| for their even part. It is rounded off within this distance of 0.
KINK_WIDTH = 1e-4
NO_FLOOR, FLOOR, FLOOR_AND_RENORMALISE = range(3)


def _record(integers: str, floats: str = "") -> np.dtype:
    # Unsigned indices spare the kernels a test for negative ones.
    fields = [(name, "u4") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


PARAMETER = _record("model_index has_kink", "lower upper")
CONSTRAINT = _record("parameter is_poisson", "weight")  # the weight is τ, or 1/σ²
CURVE = _record("parameter is_collie", "width")  # an even function e(θ)
SAMPLE = _record(
    "first_bin first_cell n_bins floor first_morph morph_stop first_factor n_factors "
    "first_power first_exponential first_polynomial first_renormalisation rate_stop",
    "integral",
)
RATE = _record("parameter curve", "odd even")  # a power has its exponent in `odd`
MORPH = _record("parameter curve first_cell n_cells first_shift")
SHIFT = _record("", "odd even")
LINK = _record("parameter bin first_error error_stop")  # a per-bin parameter acting on a bin
FACTOR = _record("parameter link")
ERROR = _record("sample cell", "variance")


class Tables(NamedTuple):
    n_shared: int
    n_fitted: int
    n_spare: int  # rows of the curvature, after the bins', for cells that sit on their floor
    parameters: Array  # PARAMETER
    constraints: Array  # CONSTRAINT; number k reads column n_bins + k of the data
    exposure: Array  # [bin] a factor on the total yield; 0 for a dropped bin
    samples: Array  # SAMPLE
    nominal: Array  # [cell]
    cell_scale: Array  # [cell] how large the cell and its shifts are
    curves: Array  # CURVE
    rates: Array  # RATE: factors on whole samples
    polynomials: Array  # [rate, power − 1] code 4's coefficients
    morphs: Array  # MORPH: one parameter's shifts of a run of cells
    shifts: Array  # SHIFT
    links: Array  # LINK; number l < n_fitted − n_shared belongs to parameter n_shared + l
    factors: Array  # FACTOR: for each sample, `n_factors` for its first cell, then the next
    errors: Array  # ERROR: the terms in the width of each additive link
