"""Where a quantity known at the points of a scan is negative: in ranges, or within contours.

Between points it is interpolated linearly, which cannot overshoot. Nothing is claimed beyond the
points, or next to one whose value is NaN.
"""

import itertools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

MESH = 301  # lines each way in the mesh on which contours are traced


def negative_ranges(x: Array, values: Array) -> list[tuple[float, float]]:
    """The ranges of the rising `x` in which `values` are below zero."""

    def edge(inside: int, outside: int) -> float:
        if not 0 <= outside < len(x) or np.isnan(values[outside]):
            return float(x[inside])
        share = values[inside] / (values[inside] - values[outside])
        return float(x[inside] + share * (x[outside] - x[inside]))

    runs = [
        list(run) for below, run in itertools.groupby(range(len(x)), (values < 0).item) if below
    ]
    return [(edge(run[0], run[0] - 1), edge(run[-1], run[-1] + 1)) for run in runs]


def spans_area(places: Array) -> bool:
    """Whether the `places` [point, 2] do not all lie on one line."""
    return bool(np.linalg.matrix_rank(_unit(places) - _unit(places)[0], tol=1e-6) == 2)


def on_mesh(places: Array, values: Array) -> tuple[Array, Array, Array]:
    """x, y and the `values` as [y, x], interpolated within the Delaunay triangles of `places`."""
    from scipy.interpolate import LinearNDInterpolator

    steps = np.linspace(0, 1, MESH)
    x, y = (
        low + steps * (high - low) for low, high in zip(places.min(0), places.max(0), strict=True)
    )
    return x, y, LinearNDInterpolator(_unit(places), values)(*np.meshgrid(steps, steps))


def zero_contours(places: Array, values: Array) -> list[Array]:
    """The lines, each as [vertex, 2], on which the `values` at `places` pass through zero."""
    from contourpy import contour_generator

    lines = contour_generator(*on_mesh(places, values), line_type="Separate").lines(0.0)
    return [np.asarray(line, float) for line in lines]


def _unit(places: Array) -> Array:
    """`places` within the unit square, so that the triangles do not depend on units."""
    return (places - places.min(0)) / np.ptp(places, axis=0)
