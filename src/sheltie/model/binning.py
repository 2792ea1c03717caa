"""The axes of histograms, kept so that bins which do not belong together are never added."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array, as_bins, is_histogram

# For each axis its edges, or the labels of its categories. Plain numbers have no axes.
type Binning = tuple[Array, ...]


def binning_of(source: Any) -> Binning:
    return tuple(map(_edges_or_labels, source.axes)) if is_histogram(source) else ()


def _edges_or_labels(axis: Any) -> Array:
    bins = list(axis)
    if axis.traits.discrete:
        return np.array(bins, dtype=str)
    return as_bins([low for low, _ in bins] + [bins[-1][1]], "edges")


def common_binning(place: str, binnings: Mapping[str, Binning]) -> Binning:
    """The binning that all of those with axes have. The keys name them in an error."""
    known = [(name, binning) for name, binning in binnings.items() if binning]
    for name, binning in known[1:]:
        if not is_same_binning(known[0][1], binning):
            raise InputError(f"{place}: {known[0][0]} and {name} differ in binning")
    return known[0][1] if known else ()


def is_same_binning(first: Binning, second: Binning) -> bool:
    return len(first) == len(second) and all(map(_is_same_axis, first, second, strict=True))


def _is_same_axis(first: Array, second: Array) -> bool:
    if _has_labels(first) != _has_labels(second):
        return True  # ROOT histograms often have labels on only some of their copies
    if np.array_equal(first, second):
        return True
    if _has_labels(first) or len(first) != len(second):
        return False
    # Edges that passed through single precision still count as equal.
    return np.allclose(first, second, rtol=1e-6, atol=1e-6 * np.diff(first).min())


def edges_of(binning: Binning) -> Array | None:
    """The edges of a single numeric axis, and None for anything else."""
    return binning[0] if len(binning) == 1 and not _has_labels(binning[0]) else None


def _has_labels(axis: Array) -> bool:
    return axis.dtype.kind == "U"
