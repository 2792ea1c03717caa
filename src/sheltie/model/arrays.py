"""Lists, arrays and histograms as read-only vectors of bins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheltie.errors import InputError

type Array = NDArray[Any]


def is_histogram(source: object) -> bool:
    """Whether `source` follows the UHI protocol, as hist and uproot objects do."""
    return hasattr(source, "axes") and hasattr(source, "variances")


def as_bins(source: Any, what: str) -> Array:
    """Copy a number, sequence or histogram into a flat array that cannot be changed."""
    if is_histogram(source) and source.kind != "COUNT":
        raise InputError(f"{what} must be events per bin, but the histogram is a profile")
    try:
        bins = np.array(source.values() if is_histogram(source) else source, dtype=float).ravel()
    except TypeError, ValueError, OverflowError:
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


def as_tuple(items: Iterable[Any], what: str, kind: type = object) -> tuple[Any, ...]:
    """`items`, which must all be of one `kind`, as a tuple. An error calls them `what`."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list, not a {type(items).__name__}")
    entries = tuple(items)
    for entry in entries:
        if not isinstance(entry, kind):
            found = type(entry).__name__
            raise InputError(f"each of {what} must be a {kind.__name__}, not a {found}")
    return entries
