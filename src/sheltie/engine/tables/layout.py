"""A model as flat tables, which is all that the kernels know of it.

Bins are grouped into *strips*, small enough to stay in the processor's cache. A *piece* is one
sample's part of a strip, and a *cell* is one bin of one sample. A row holds the ranges of the
other tables that belong to it. The morphs are also stored as a block-sparse matrix, in *tiles* of
four cells, whose sums stay in the processor's registers.

Parameters are renumbered. First come the fitted ones that are *shared* between bins, then the
fitted ones that are *local* to one bin, then the rest. The last of the local ones are
*profiled*: their best value has a closed form.
"""

from typing import NamedTuple

import numpy as np

from sheltie.model import Array

# Code 0 and code 1 have |θ| for their even part. It is rounded off within this distance of 0.
KINK_WIDTH = 1e-4
STRIP_BINS = 64  # the cells of so many bins fit into the second-level cache
TILE_CELLS = 4
ROUNDING = 1e-12  # an even part below this share of the whole is what rounding left of none
NO_FLOOR, FLOOR, FLOOR_AND_RENORMALISE = range(3)


def _record(integers: str, floats: str = "", **fours: str) -> np.dtype:
    # Unsigned indices spare the kernels a test for negative ones.
    fields = [(name, "u4") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(
        [*fields, *((name, kind, TILE_CELLS) for name, kind in fours.items())], align=True
    )


PARAMETER = _record("has_kink", "lower upper max_step")  # a step is at most `max_step` + |θ| long
CONSTRAINT = _record("parameter is_poisson", "weight")  # the weight is τ, or 1/σ²
CURVE = _record("parameter is_collie", "width")  # an even function e(θ)
SAMPLE = _record(
    "first_power first_exponential first_polynomial first_renormalisation rate_stop", "integral"
)
RATE = _record("parameter curve", "odd even")  # a power has its exponent in `odd`
STRIP = _record(
    "first_bin bin_stop first_cell first_piece piece_stop first_tile tile_stop "
    "first_link first_profiled link_stop"
)
PIECE = _record(
    "sample first_bin first_cell n_bins floor is_morphed first_morph morph_stop "
    "first_factor n_factors"
)
MORPH = _record("parameter curve first_cell n_cells first_shift")
SHIFT = _record("", "odd even")
TILE = _record("first_odd first_even term_stop", cells="u4")
TILE_TERM = _record("index", shifts="f8")  # of a parameter if the term is odd, or else of a curve
LINK = _record(
    "parameter bin first_error error_stop constraint n_others"
)  # a per-bin parameter in a bin
FACTOR = _record("parameter link")
ERROR = _record("sample cell", "variance")


class Tables(NamedTuple):
    n_shared: int
    n_searched: int  # the fitted parameters that are not profiled
    n_fitted: int
    n_spare: int  # rows of the curvature, after the bins', for cells that sit on their floor
    parameters: Array  # PARAMETER
    model_index: Array  # [parameter] its place in the model
    columns: Array  # 0, 1, … for each column of a data set
    local_bins: Array  # [local parameter] its bin
    constraints: Array  # CONSTRAINT, profiled ones last; number k reads the column n_bins + k
    exposure: Array  # [bin] a factor on the total yield; 0 for a dropped bin
    curves: Array  # CURVE
    samples: Array  # SAMPLE
    rates: Array  # RATE: factors on whole samples
    polynomials: Array  # [rate, power − 1] code 4's coefficients
    strips: Array  # STRIP
    pieces: Array  # PIECE
    nominal: Array  # [cell]
    floor_level: Array  # [cell] 0, or −∞ if it is exempt from the floor of its piece
    cell_scale: Array  # [cell] how large the cell and its shifts are
    morphs: Array  # MORPH: one parameter's shifts of a run of cells
    shifts: Array  # SHIFT
    tiles: Array  # TILE; spare places repeat a cell, without its shifts
    tile_terms: Array  # TILE_TERM
    links: Array  # LINK; if profiled, it has a `constraint`, and `n_others` like it in its bin
    factors: Array  # FACTOR: for each piece, `n_factors` for its first cell, then the next
    errors: Array  # ERROR: the terms in the width of each additive link


def runs(starts: Array, stops: Array) -> tuple[Array, Array]:
    """For all numbers in the ranges from `starts` to `stops`: which range, and the number."""
    counts = (stops - starts).astype(int)
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (stops - counts.cumsum())[which]
