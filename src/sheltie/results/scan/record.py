"""The limits of a grid of signals, and the region that they exclude."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from sheltie.atomic import PathLike
from sheltie.display.style import render
from sheltie.display.table import Table
from sheltie.errors import InputError
from sheltie.results.scan.signal_grid import SignalGrid
from sheltie.results.scan.tables import full_scan_table, scan_table
lazy from sheltie.results.scan.contour_plot import draw_contours
lazy from sheltie.results.scan.limit_plot import draw_limits


@dataclass(frozen=True, kw_only=True, repr=False)
class Scan(SignalGrid):
    """The results of the `points` of a signal grid, with their tables and plot.

    A signal is excluded where the limit on μ is below 1, or with a `theory`, where that on the
    cross-section is below the prediction. Methods take the `method` ``toys`` or ``asymptotic``, by
    default the toys if there are any, and `which` limit: ``observed``, ``minus2``, ``minus1``,
    ``median``, ``plus1`` or ``plus2``.
    """

    kind = "scan"

    def tables(self) -> list[Table]:
        return [scan_table(self)]

    def to_csv(self) -> str:
        return full_scan_table(self).csv()

    def plot(
        self,
        path: PathLike | None = None,
        *,
        style: str | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
    ) -> Figure:
        """The limit plot over one variable, or the contours over two, saved if given a `path`.

        `style` may be that of an experiment: ``ATLAS``, ``CMS``, ``LHCb`` or ``ALICE``.
        """
        self.require_axes()
        if all(point.result is None for point in self.placed):
            raise InputError("no point has a result to plot")
        if len(self.axes) == 1:
            return render(lambda: draw_limits(self, xlabel, ylabel), path, style)
        return render(lambda: draw_contours(self, xlabel, ylabel), path, style)

    def to_dict(self) -> dict[str, Any]:
        content = {**super().to_dict(), "axes": list(self.axes)}
        if self.has_axes:
            key, find = (
                ("excluded", self.excluded) if len(self.axes) == 1 else ("contours", self.contours)
            )
            content[key] = {
                method: {
                    w: [np.array(r).tolist() for r in find(method, w)] for w in self._limit_names
                }
                for method in self.methods
            }
        return content
