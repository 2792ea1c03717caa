"""The entries that a ROOT histogram still held in its buffer when it was written."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sheltie.errors import InputError
from sheltie.lists import listed
from sheltie.model import Array

BUFFER_NOTE = "Entries that were still in a buffer are counted, as in ROOT"
CAN_EXTEND = 2  # a bit of TAxis::fBits2


def buffered_entries(source: Any, name: str) -> tuple[tuple[Array, ...], Array]:
    """The entries' cells, as an index for each axis that counts the underflow, and their weights.

    The buffer holds the number of entries, and then a weight and the coordinates of each. The
    number is negative once they are in the bins.
    """
    buffer, width = np.array(source.member("fBuffer"), dtype=float), len(source.axes) + 1
    count = max(int(buffer[0]), 0) if buffer.size else 0
    weights, *coordinates = buffer[1 : 1 + count * width].reshape(count, width).T
    return tuple(_cells(source.axes, coordinates, name)), weights


def buffer_notes(names: Sequence[str]) -> list[str]:
    """One note for all the histograms that had such entries. Other programs may miss them."""
    return [f"{BUFFER_NOTE}: those of {listed(names, 2)}."] if names else []


def _cells(axes: Any, coordinates: list[Array], name: str) -> Iterator[Array]:
    for axis, values in zip(axes, coordinates, strict=True):
        edges = axis.edges()
        cells = np.searchsorted(edges, values, side="right")
        is_open = edges[0] >= edges[-1] or axis.member("fBits2") & CAN_EXTEND
        if is_open and np.isin(cells, (0, len(edges))).any():
            raise InputError(
                f"{name} has entries in its buffer from which ROOT would still choose its range; "
                "call BufferEmpty(1) on it before it is written"
            )
        yield cells
