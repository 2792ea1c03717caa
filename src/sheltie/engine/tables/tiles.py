"""The morphs as a block-sparse matrix from θ and e(θ) to the cells' shifts."""

import numpy as np
from scipy.sparse import csr_array

from sheltie.engine.tables.layout import ROUNDING, TILE, TILE_CELLS, TILE_TERM, runs
from sheltie.model import Array


def tile_morphs(strips: Array, pieces: Array, morphs: Array, shifts: Array) -> tuple[Array, Array]:
    """The tiles of the morphed pieces, and their terms. Enters each strip's range of tiles."""
    cells: list[int] = []
    row_of = np.zeros(pieces["n_bins"].sum(), int)

    def fill_tile() -> None:
        cells.extend(cells[-1:] * (-len(cells) % TILE_CELLS))

    for strip in strips:
        strip["first_tile"] = len(cells) // TILE_CELLS
        own = pieces[strip["first_piece"] : strip["piece_stop"]]
        for first, n in own[own["is_morphed"] > 0][["first_cell", "n_bins"]].tolist():
            # Other samples have other morphs, so they share a tile only if that saves one.
            if (n - 1) % TILE_CELLS >= -len(cells) % TILE_CELLS:
                fill_tile()
            row_of[first : first + n] = range(len(cells), len(cells) + n)
            cells += range(first, first + n)
        fill_tile()
        strip["tile_stop"] = len(cells) // TILE_CELLS

    morph, cell = runs(morphs["first_cell"], morphs["first_cell"] + morphs["n_cells"])
    n_odd, n_even = (int(morphs[field].max(initial=0)) + 1 for field in ("parameter", "curve"))
    even = np.where(abs(shifts["even"]) > ROUNDING * abs(shifts["odd"]), shifts["even"], 0)
    columns = np.concatenate([morphs["parameter"][morph], n_odd + morphs["curve"][morph]])
    matrix = csr_array(
        (np.concatenate([shifts["odd"], even]), (np.tile(row_of[cell], 2), columns)),
        (len(cells), n_odd + n_even),
    )
    matrix.eliminate_zeros()
    blocks = matrix.tobsr((TILE_CELLS, 1)).sorted_indices()

    is_odd, starts, stops = blocks.indices < n_odd, blocks.indptr[:-1], blocks.indptr[1:]
    tiles, terms = np.zeros(len(starts), TILE), np.zeros(len(is_odd), TILE_TERM)
    tiles["first_odd"], tiles["term_stop"] = starts, stops
    tiles["first_even"] = starts + np.diff(np.append(0, is_odd.cumsum())[blocks.indptr])
    tiles["cells"] = np.reshape(cells, (-1, TILE_CELLS))
    terms["index"], terms["shifts"] = blocks.indices - n_odd * ~is_odd, blocks.data[..., 0]
    return tiles, terms
