"""What is assumed in a fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sheltie.model import Array

type Values = frozendict[int, float]


@dataclass(frozen=True)
class Hypothesis:
    """`values` for some parameters, by their index in the model. The others are free.

    They keep to the model's bounds, or to `ranges` where given. Unless `is_profiled`, they stay at
    their nominal values instead.
    """

    values: Values = frozendict()
    ranges: frozendict[int, tuple[float, float]] = frozendict()
    is_profiled: bool = True

    @classmethod
    def of(cls, values: Mapping[int, float]) -> Hypothesis:
        return cls(frozendict({int(p): float(value) for p, value in values.items()}))

    def imposed_on(self, points: Array) -> Array:
        """A copy of `points` with the `values` put in."""
        points = np.array(points)
        points[..., list(self.values)] = list(self.values.values())
        return points

    def contains(self, other: Hypothesis) -> bool:
        """Whether `other` holds further parameters at allowed values, and so cannot fit better."""
        return (
            self.is_profiled
            and self.values.items() < other.values.items()
            and all(
                low <= other.values.get(p, np.nan) <= high for p, (low, high) in self.ranges.items()
            )
        )


FREE = Hypothesis()
