"""Shifts between fits to nested data sets, on plain estimates from any program.

The formulae are those of Gratton and Challinor, "Understanding parameter differences between
analyses employing nested data subsets". `sheltie.shifts` applies them to binned models.

>>> full = nested.Estimate([1.0], [[0.3**2]])
>>> subset = nested.Estimate([1.8], [[0.5**2]])
>>> nested.subset_shift(full, subset)
<Shift: χ² = 4, ndof = 1, p = 0.0455>
"""

from sheltie.inference.shifts.algebra import (
    Shift,
    extension_shift,
    independent_shift,
    subset_shift,
)
from sheltie.inference.shifts.chain import Chain
from sheltie.inference.shifts.estimate import Estimate

__all__ = ["Chain", "Estimate", "Shift", "extension_shift", "independent_shift", "subset_shift"]
