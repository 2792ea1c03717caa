"""A predicted cross-section, to set limits against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sheltie.errors import InputError
from sheltie.results.scan.zero_crossings import interpolate


@dataclass(frozen=True)
class Theory:
    """The predicted `cross_sections` at some `values` of one `variable` of a scan, such as a mass.

    By default each signal is taken to be normalised to its prediction, so that it is excluded
    where the limit on μ is below 1. If all are normalised to one cross-section instead, such as
    1 pb, give that as the `reference`, in the unit of the others.
    """

    values: Sequence[float]
    cross_sections: Sequence[float]
    variable: str | None = None
    reference: float | None = None

    def __post_init__(self) -> None:
        if len(self.values) != len(self.cross_sections) or not len(self.values):
            raise InputError("a theory needs one cross-section for each of its values")
        rows = sorted(zip(map(float, self.values), map(float, self.cross_sections), strict=True))
        for k, (value, cross_section) in enumerate(rows):
            if not (math.isfinite(value) and 0 < cross_section < math.inf):
                raise InputError(
                    f"the cross-section at {value:g} must be above 0, not {cross_section:g}"
                )
            if k and value == rows[k - 1][0]:
                raise InputError(f"there are two cross-sections at {value:g}")
        if self.reference is not None and not 0 < self.reference < math.inf:
            raise InputError(f"the reference cross-section must be above 0, not {self.reference}")
        for name, column in zip(("values", "cross_sections"), zip(*rows, strict=True), strict=True):
            object.__setattr__(self, name, column)

    def at(self, values: ArrayLike) -> NDArray[np.float64]:
        """The cross-section at `values`, with its logarithm interpolated linearly."""
        return np.exp(interpolate(values, self.values, np.log(self.cross_sections)))

    def normalisation(self, values: ArrayLike) -> NDArray[np.float64]:
        """The cross-section that μ = 1 stands for at `values`."""
        predicted = self.at(values)
        return predicted if self.reference is None else np.full_like(predicted, self.reference)
