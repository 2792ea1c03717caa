"""Lists, arrays and histograms as read-only vectors of bins."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sheltie.errors import InputError

Array: TypeAlias = NDArray[Any]


def is_histogram(source: object) -> bool:
    """Whether `source` follows the UHI protocol, as hist and uproot objects do."""
    return hasattr(source, "axes") and hasattr(source, "variances")


def as_bins(source: Any, what: str) -> Array:
    """Copy a number, sequence or histogram into a flat array that cannot be changed."""
    try:
        bins = np.array(source.values() if is_histogram(source) else source, dtype=float).ravel()
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, one per bin") from None
    bins.flags.writeable = False
    return bins


def as_errors(source: Any, what: str) -> Array:
    """Like `as_bins`, but a histogram gives the square root of its variances."""
    if is_histogram(source):
        if source.variances() is None:
            raise InputError(f"{what}: the histogram has weights but no variances")
        source = np.sqrt(source.variances())
    return as_bins(source, what)


def edges_of(source: Any) -> Array | None:
    """The bin edges of a histogram with one numeric axis, and None for anything else."""
    if not is_histogram(source) or len(source.axes) != 1 or source.axes[0].traits.discrete:
        return None
    intervals = list(source.axes[0])
    return as_bins([low for low, _ in intervals] + [intervals[-1][1]], "edges")


def as_tuple(items: Iterable[Any], what: str) -> tuple[Any, ...]:
    """`items` as a tuple. An error calls them `what`."""
    if not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list, not a {type(items).__name__}")
    return tuple(items)
