"""The exclusion contours of a scan over two variables, and the map of its ratio."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sheltie.display import style
from sheltie.display.text import NO_LIMIT
from sheltie.results.points.entry import measured
from sheltie.results.points.record import headline_limits
from sheltie.results.scan.limit_plot import bands_of, confidence, line_of
from sheltie.results.scan.signal_grid import SignalGrid
from sheltie.results.scan.zero_crossings import on_mesh

LEAST_REACH = 0.1  # of the colours either side of 1, so that noise stays pale
VERDICT_MARKERS = frozendict(agree="o", undecided="D", disagree="X")


def draw_contours(scan: SignalGrid, xlabel: str | None, ylabel: str | None) -> Figure:
    """The contours with the first method's bands, and beside them the ratio if there are two."""
    n_panels = len(scan.methods)
    figure = style.new_figure(6.2 * n_panels, 5.6)
    panels = figure.subplots(1, n_panels, sharex=True, sharey=True, squeeze=False)[0]
    panels[0].set(xscale=scan.scales[0], yscale=scan.scales[1])
    _draw_exclusion(panels[0], scan)
    if n_panels > 1:
        _draw_ratio(panels[1], scan)
    for axes in panels:
        axes.use_sticky_edges = False
        axes.margins(0.03)
        axes.set_xlabel(style.literal(xlabel or scan.axes[0]))
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1.01), ncols=3 if axes is not panels[0] else 2
        )
    panels[0].set_ylabel(style.literal(ylabel or scan.axes[1]))
    return figure


def _draw_exclusion(axes: Axes, scan: SignalGrid) -> None:
    shown = headline_limits(scan)
    for method in scan.methods:
        for which in shown:
            pieces = [[*line, (np.nan, np.nan)] for line in scan.contours(method, which)]
            vertices = np.concatenate([np.zeros((0, 2)), *pieces])
            axes.plot(*vertices.T, zorder=3, **line_of(scan, method, which))
    for k, (low, high, colour, label) in enumerate(bands_of(scan)):
        x, y, strongest = on_mesh(scan.places, scan.margins(which=low))
        weakest = on_mesh(scan.places, scan.margins(which=high))[2]
        # Between the two contours, one margin is negative and the other positive.
        inside = np.minimum(-strongest, weakest)
        if (inside > 0).any():
            axes.contourf(x, y, inside, [0, np.inf], colors=[colour], zorder=1 - k / 2)
        axes.fill([], [], color=colour, label=label)

    margins = scan.margins(which=shown[0])
    name = "Excluded" if shown[0] == "observed" else "Expected to be excluded"
    kinds: list[tuple[NDArray, str, dict[str, Any]]] = [
        (margins < 0, f"{name} at {confidence(scan)}", {"marker": "o"}),
        ((margins >= 0) & (margins < np.inf), "Not excluded", {"marker": "o", "mfc": "white"}),
        (margins == np.inf, f"Not excluded: {NO_LIMIT}", {"marker": "^", "mfc": "white"}),
        (np.isnan(margins), "No result", {"marker": "x"}),
    ]
    for chosen, label, look in kinds:
        if chosen.any():
            points = scan.places[chosen].T
            axes.plot(*points, linestyle="", color=style.GREY, markersize=3.5, label=label, **look)


def _draw_ratio(axes: Axes, scan: SignalGrid) -> None:
    which = headline_limits(scan)[0]
    ratios = np.array([measured(point.ratio, which).value for point in scan.placed], float)
    reach = np.nanmax(1.5 * np.abs(ratios - 1), initial=LEAST_REACH)
    x, y, between = on_mesh(scan.places, ratios)
    image = axes.pcolormesh(x, y, between, cmap="RdBu", vmin=1 - reach, vmax=1 + reach)
    image.set_rasterized(True)
    axes.figure.colorbar(image, ax=axes, label=f"Asymptotic / toys, {which} limit")
    for verdict, marker in VERDICT_MARKERS.items():
        if chosen := [k for k, point in enumerate(scan.placed) if point.verdict == verdict]:
            look: dict[str, Any] = {"color": "black", "markerfacecolor": "white", "markersize": 6}
            axes.plot(*scan.places[chosen].T, marker, mew=0.7, label=verdict.capitalize(), **look)
