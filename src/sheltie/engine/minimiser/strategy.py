"""Which stages a fit goes through, and where it is started again."""

from functools import cache

import numpy as np

from sheltie.engine.kernels.scratch import MEMORY
from sheltie.engine.likelihood import SOFTNESS
from sheltie.engine.minimiser.minimise import Stage
from sheltie.engine.tables.layout import Tables

TOLERANCE = 1e-6  # a fit has converged when g·H⁻¹g is below this
FINE_TOLERANCE = 1e-13  # what precise fits aim for
ROUGH_TOLERANCE = 0.2  # enough to rank toys by their statistic
FAR_SIDE = 4.0  # where a fit is restarted on the flat side of Collie's morph


def first_stage(tolerance: float, cost_ratio: float) -> Stage:
    """Steps with the shared metric, for about as long as Newton steps would take instead.

    `cost_ratio` is the work of a factorisation over that of a gradient.
    """
    return Stage(
        False, MEMORY, int(min(8 + 10 * cost_ratio, 2000)), max(tolerance, 1e-10), SOFTNESS
    )


@cache
def careful_attempts(tolerance: float) -> list[list[Stage]]:
    """Newton steps, with more and less memory, for the fits that each earlier attempt leaves.

    A minimum on a floor's kink is hard to land on, so some attempts round the floors off widely
    and then tighten them.
    """

    def newton(memory: int, max_tries: int) -> Stage:
        return Stage(True, memory, max_tries, tolerance, SOFTNESS)

    def tightening(memory: int, factor: int, levels: int) -> list[Stage]:
        widths = [SOFTNESS * factor**k for k in range(levels, 0, -1)]
        loose = [Stage(True, memory, 40, max(width / 100, TOLERANCE), width) for width in widths]
        return [*loose, newton(memory, 40)]

    return [
        [newton(2, 25)],
        tightening(0, 5, 5),
        [newton(2, 100)],
        tightening(2, 3, 9),
        [newton(0, 200)],
        [newton(MEMORY, 500)],
    ]


def flat_sides(t: Tables) -> list[tuple[int, float]]:
    """Where to restart each parameter whose Collie morph flattens enough for a second minimum.

    Far out, the morph's slope is odd ± 4/3 even. A side counts as flat if that halves it.
    """
    restarts: set[tuple[int, float]] = set()
    for morph in t.morphs[t.curves["is_collie"][t.morphs["curve"]] > 0]:
        if morph["parameter"] < t.n_fitted:
            shifts = t.shifts[morph["first_shift"] :][: morph["n_cells"]]
            flat = shifts[np.abs(shifts["even"]) * 4 / 3 > np.abs(shifts["odd"]) / 2]
            parameter = int(t.model_index[morph["parameter"]])
            for side in np.unique(np.sign(-flat["odd"] * flat["even"])).tolist():
                values = [0.0, side * FAR_SIDE] if side else [-FAR_SIDE, FAR_SIDE]
                restarts.update((parameter, value) for value in values)
    return sorted(restarts)
