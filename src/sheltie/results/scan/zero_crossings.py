"""Where a quantity known at the points of a scan is negative: in ranges, or within contours.

Between points it is interpolated linearly, which cannot overshoot; along a variable that is spaced
by factors, linearly in its logarithm. Nothing is claimed beyond the points, or next to one whose
value is NaN. Nor is anything between a point whose value is +∞ and its neighbours: the region
ends at the last point that is known to be in it.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from contourpy import contour_generator
lazy from scipy.interpolate import LinearNDInterpolator

from sheltie.model import Array

MESH = 301  # lines each way in the mesh on which contours are traced
# Stands in for +∞ on the mesh: so far above any logarithm of a limit that a contour keeps to the
# finite points, and not so far that rounding spoils the values there.
FAR_ABOVE = 1e8


class Scale(NamedTuple):
    """The way along one variable, from 0 at its `low` end to 1 at its `high` one."""

    low: float
    high: float
    is_logarithmic: bool

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """It is logarithmic if `values` span two decades and crowd at the low end."""
        distinct = np.unique(np.asarray(values, float))
        low, high = float(distinct[0]), float(distinct[-1])
        return cls(low, high, bool(0 < 100 * low <= high and np.median(distinct) < high / 4))

    def share(self, values: ArrayLike) -> Array:
        straighten = np.log if self.is_logarithmic else np.asarray
        low, high = straighten([self.low, self.high])
        return (straighten(np.asarray(values, float)) - low) / (high - low or 1)

    def value(self, shares: ArrayLike) -> Array:
        if self.is_logarithmic:
            return self.low * (self.high / self.low) ** np.asarray(shares, float)
        return self.low + (self.high - self.low) * np.asarray(shares, float)


def interpolate(at: ArrayLike, x: ArrayLike, values: ArrayLike) -> Array:
    """The `values`, known at the rising `x`, in between."""
    scale = Scale.of(x)
    return np.interp(scale.share(at), scale.share(x), np.asarray(values, float))


def negative_ranges(x: Array, values: Array) -> list[tuple[float, float]]:
    """The ranges of the rising `x` in which `values` are below zero."""
    scale = Scale.of(x)

    def edge(inside: int, outside: int) -> float:
        if not 0 <= outside < len(x) or not np.isfinite(values[outside]):
            return float(x[inside])
        start, end = scale.share(x[[inside, outside]])
        part = values[inside] / (values[inside] - values[outside])
        return float(scale.value(start + part * (end - start)))

    groups = itertools.groupby(range(len(x)), lambda k: values[k] < 0)
    runs = [list(run) for is_negative, run in groups if is_negative]
    return [(edge(run[0], run[0] - 1), edge(run[-1], run[-1] + 1)) for run in runs]


def spans_area(places: Array) -> bool:
    """Whether the `places` [point, 2] do not all lie on one line."""
    if len(places) < 3:
        return False
    unit = _in_unit_square(places)
    return bool(np.linalg.matrix_rank(unit - unit[0], tol=1e-6) == 2)


def on_mesh(places: Array, values: Array) -> tuple[Array, Array, Array]:
    """x, y and the `values` as [y, x], interpolated within the Delaunay triangles of `places`."""
    steps = np.linspace(0, 1, MESH)
    x, y = (Scale.of(column).value(steps) for column in places.T)
    between = LinearNDInterpolator(_in_unit_square(places), np.minimum(values, FAR_ABOVE))
    return x, y, between(*np.meshgrid(steps, steps))


def zero_contours(places: Array, values: Array) -> list[Array]:
    """The lines, each as [vertex, 2], on which the `values` at `places` pass through zero."""
    lines = contour_generator(*on_mesh(places, values), line_type="Separate").lines(0.0)
    return [np.asarray(line, float) for line in lines]


def _in_unit_square(places: Array) -> Array:
    """So that the triangles do not depend on the units of the variables."""
    return np.transpose([Scale.of(column).share(column) for column in places.T])
