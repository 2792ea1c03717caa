"""The table of a scan: that of its points, with what they exclude."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import NDArray

from sheltie.display.table import Table, limit_cell
from sheltie.display.text import number
from sheltie.results.points.record import full_table, headline_limits, short_table
from sheltie.results.scan.signal_grid import SignalGrid


def scan_table(scan: SignalGrid) -> Table:
    table = short_table(scan)
    if not scan.has_axes or len(scan.failed) == len(scan.points):
        return table
    shown = headline_limits(scan)
    if scan.theory is not None:
        columns = {"σ theory": scan.predicted, **{f"σ {w}": scan.limits(which=w) for w in shown}}
        table = _extended(table, scan, columns)
    lines = [
        f"Excluded ({method}): "
        + "; ".join(f"{w} {_excluded(scan, method, w)}" for w in shown)
        + "."
        for method in scan.methods
    ]
    return replace(table, footer=[*table.footer, *lines])


def full_scan_table(scan: SignalGrid) -> Table:
    """With a theory, also its cross-section and the one that μ = 1 stands for."""
    if scan.theory is None:
        return full_table(scan)
    columns = {"cross_section_theory": scan.predicted, "cross_section_unit": scan.unit}
    return _extended(full_table(scan), scan, columns)


def _extended(table: Table, scan: SignalGrid, columns: Mapping[str, NDArray]) -> Table:
    """`table` with further `columns`, which have a value for each placed point."""
    cells = {
        p.name: list(map(limit_cell, row))
        for p, *row in zip(scan.placed, *columns.values(), strict=True)
    }
    rows = [
        [*row, *cells.get(point.name, [None] * len(columns))]
        for point, row in zip(scan.points, table.rows, strict=True)
    ]
    return replace(table, header=[*table.header, *columns], rows=rows)


def _excluded(scan: SignalGrid, method: str, which: str) -> str:
    if len(scan.axes) == 2:
        return f"{(scan.margins(method, which) < 0).sum()} of {len(scan.placed)} points"
    ranges = scan.excluded(method, which)
    return f"{scan.axes[0]} {ranges_text(ranges)}" if ranges else "none"


def ranges_text(ranges: list[tuple[float, float]]) -> str:
    def short(value: float) -> str:
        return f"{float(number(value)):g}"

    return " and ".join(short(a) if a == b else f"{short(a)} to {short(b)}" for a, b in ranges)
