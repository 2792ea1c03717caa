"""How each cell's yield depends on each parameter, as sparse matrices no larger than the model."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sheltie.engine.kernels.rates import TINY
from sheltie.engine.kernels.scratch import State
from sheltie.engine.likelihood import Likelihood
from sheltie.engine.tables.layout import runs
from sheltie.model import Array


class CellSlopes(NamedTuple):
    """∂y/∂θ = `by_rate` @ `of_rates` + `by_shapes` + `by_links`, for `Likelihood.cell_yields`."""

    by_rate: csr_array  # [cell, sample] ∂y / ∂ ln F
    of_rates: csr_array  # [sample, parameter] ∂ ln F / ∂θ
    by_shapes: csr_array  # [cell, parameter] through the morphs
    by_links: csr_array  # [cell, parameter] through the per-bin parameters


def cell_slopes(likelihood: Likelihood, point: Array) -> CellSlopes:
    """The slopes at `point`, from the partial derivatives that `compute_yields` leaves behind."""
    likelihood.yields(point)
    t, s = likelihood.tables, State(*(array["lanes"][..., 0] for array in likelihood.scratch[0]))
    n_cells, n_samples, n_parameters = len(t.nominal), len(t.samples), len(point)
    cells, in_order = np.arange(n_cells), likelihood.cells.position

    def by_parameter(values: Array, rows: Array, parameters: Array, n_rows: int) -> csr_array:
        return csr_array((values, (rows, t.model_index[parameters])), (n_rows, n_parameters))

    sample, rate = runs(t.samples["first_power"], t.samples["rate_stop"])
    of_rates = by_parameter(s.log_slope[rate], sample, t.rates["parameter"][rate], n_samples)

    morph, cell = runs(t.morphs["first_cell"], t.morphs["first_cell"] + t.morphs["n_cells"])
    shifts = t.shifts[t.morphs["first_shift"][morph] + cell - t.morphs["first_cell"][morph]]
    slope = shifts["odd"] + s.even[t.morphs["curve"][morph], 1] * shifts["even"]
    by_shapes = by_parameter(s.by_shift[cell] * slope, cell, t.morphs["parameter"][morph], n_cells)

    # An additive link gives θ × width to its bin, and each cell gets its share of width².
    link, error = runs(t.links["first_error"], t.links["error_stop"])
    cell, sample, width = t.errors["cell"][error], t.errors["sample"][error], s.by_link[link]
    share = s.rate[sample] ** 2 * t.errors["variance"][error] / width**2
    added = s.theta[t.links["parameter"][link]] * width * share
    scaled = s.by_rate - np.bincount(cell, added, n_cells)
    owner = np.repeat(t.pieces["sample"], t.pieces["n_bins"])
    by_rate = csr_array((2 * s.by_rate - scaled, (cells, owner)), (n_cells, n_samples))
    by_rate -= csr_array((added, (cell, link)), (n_cells, len(t.links))) @ csr_array(
        (share, (link, sample)), (len(t.links), n_samples)
    )
    by_links = by_parameter(width * share, cell, t.links["parameter"][link], n_cells)

    cell = np.repeat(cells, np.repeat(t.pieces["n_factors"], t.pieces["n_bins"]))
    factor = t.factors["parameter"]
    by_links += by_parameter(scaled[cell] / (s.theta[factor] + TINY), cell, factor, n_cells)
    return CellSlopes(by_rate[in_order], of_rates, by_shapes[in_order], by_links[in_order])
