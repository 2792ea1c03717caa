"""Moving rows of plain numbers into lanes and out again.

`rows` has a row for each lane, or −1 to leave the lane alone, and `columns` has a column for each
element. The lanes are served together, a stretch at a time, so that it enters the cache once.
"""

from sheltie.engine.backend.jit import kernel
from sheltie.engine.backend.lanes import LANES, numbers
from sheltie.model import Array

STRETCH = 128  # elements; a third of the first-level cache


@kernel
def load(source: Array, rows: Array, columns: Array, target: Array) -> None:
    """target[k] = source[rows, columns[k]]."""
    for first in range(0, len(target), STRETCH):
        lanes, own_columns = numbers(target[first : first + STRETCH]), columns[first:]
        for lane in range(LANES):
            if rows[lane] >= 0:
                row = source[rows[lane]]
                for k in range(len(lanes)):
                    lanes[k, lane] = row[own_columns[k]]


@kernel
def store(source: Array, rows: Array, columns: Array, target: Array) -> None:
    """target[rows, columns[k]] = source[k]."""
    for first in range(0, len(source), STRETCH):
        lanes, own_columns = numbers(source[first : first + STRETCH]), columns[first:]
        for lane in range(LANES):
            if rows[lane] >= 0:
                row = target[rows[lane]]
                for k in range(len(lanes)):
                    row[own_columns[k]] = lanes[k, lane]
