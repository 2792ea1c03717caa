"""Limits above their ratio: as curves over one variable, and as heat maps over two."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LogNorm, Normalize
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from sheltie.display.style import COLOURS, DASHES, GREY, MARKERS, literal, mark_no_limit, new_figure
from sheltie.display.text import NO_LIMIT
from sheltie.errors import ComputationError
from sheltie.results.comparison.record import TOLERANCE
from sheltie.results.points.entry import measured
from sheltie.results.points.record import PointResults, poi_of

RATIO_LABEL = "asymptotic / toys"
WIDE_RANGE = 25  # a positive axis that spans more than this factor is logarithmic
MOST_LABELS = 7  # along one side of a map


class Series(NamedTuple):
    """One curve or map: the limit `which`, ``observed`` or ``median``, of some `results`."""

    label: str
    results: PointResults
    which: str

    @property
    def axes(self) -> list[list[float]]:
        """The values of each variable, in rising order."""
        points = self.results.points
        return [sorted({p.coordinates[v] for p in points}) for v in self.results.variables]

    def grid(self, source: str) -> NDArray[Any]:
        """The ``toys``, ``asymptotic`` or ``ratio`` as [value or error, *axes].

        It is NaN where there is no result or no limit.
        """
        numbers = self._numbers(source)
        return np.where(np.isinf(numbers), np.nan, numbers)

    def has_no_limit(self, method: str) -> NDArray[np.bool]:
        """Where on the grid the `method` excludes no μ."""
        return np.isinf(self._numbers(method)[0])

    def _numbers(self, source: str) -> NDArray[Any]:
        axes, variables = self.axes, self.results.variables
        numbers = np.full((*map(len, axes), 2), np.nan)
        positions = [{value: k for k, value in enumerate(axis)} for axis in axes]
        for point in self.results.points:
            where = tuple(
                k[point.coordinates[v]] for k, v in zip(positions, variables, strict=True)
            )
            numbers[where] = np.array(measured(getattr(point, source), self.which), float)
        return np.moveaxis(numbers, -1, 0)


def draw_sweeps(series: Sequence[Series]) -> Figure:
    """The figure for `series` over the same variables."""
    results = series[0].results
    if all(len(s.results.failed) == len(s.results.points) for s in series):
        raise ComputationError("no point of the sweep has a result, so there is nothing to plot")
    which = f"{series[0].which} " if len({s.which for s in series}) == 1 else ""
    label = f"{which}limit on {literal(poi_of(results))}\n({100 * results.settings['cl']:g}% CLs)"
    has_ratio = any(len(s.results.methods) > 1 for s in series)
    draw = _draw_curves if len(results.variables) == 1 else _draw_maps
    return draw(series, label, has_ratio)


def _draw_curves(series: Sequence[Series], label: str, has_ratio: bool) -> Figure:
    figure = new_figure(6.4, 6.0 if has_ratio else 4.8)
    panels = figure.subplots(2 if has_ratio else 1, sharex=True, squeeze=False)[:, 0]
    handles: list[Line2D] = []
    for s, colour, dashes, marker in zip(series, cycle(COLOURS), cycle(DASHES), cycle(MARKERS)):
        (x,), methods = s.axes, s.results.methods
        line: dict[str, Any] = {"color": colour, "linestyle": dashes}
        dots: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 5}
        dots["markerfacecolor"] = "none" if len(handles) % 2 else colour
        if "asymptotic" in methods:
            panels[0].plot(x, s.grid("asymptotic")[0], marker="_" if len(x) == 1 else "", **line)
        if "toys" in methods:
            panels[0].errorbar(x, *s.grid("toys"), linestyle="", elinewidth=1, **dots)
        if len(methods) > 1:
            panels[1].errorbar(x, *s.grid("ratio"), linewidth=0.8, capsize=2, **line | dots)
        # Rows of arrowheads keep the series apart, and the toys' are filled.
        for method in reversed(methods):
            look = {"mfc": colour, "ms": 4} if method == "toys" else {"mfc": "none", "ms": 8}
            where = np.array(x)[s.has_no_limit(method)]
            mark_no_limit(panels[0], where, row=2 * len(handles), color=colour, **look)
        shown = (line if "asymptotic" in methods else {"linestyle": ""}) | (
            dots if "toys" in methods else {}
        )
        handles.append(Line2D([], [], label=literal(s.label), **shown))

    methods = tuple({method: None for s in series for method in s.results.methods})
    key = {"toys": "markers: toys", "asymptotic": "lines: asymptotic"}
    keys = [key[m] for m in methods]
    if any(s.has_no_limit(method).any() for s in series for method in methods):
        keys.append(f"top arrows: {NO_LIMIT}")
        panels[0].margins(y=0.1 + 0.08 * len(series))
    panels[0].set_title(", ".join(keys), loc="right", fontsize="small")
    if len(series) > 1 or series[0].label != series[0].which:
        figure.legend(handles=handles, loc="outside upper center", ncols=2, handlelength=3)
    limits = [s.grid(method)[0] for s in series for method in methods]
    panels[0].set(ylabel=label, yscale=_scale_for(np.concatenate(limits)))
    panels[-1].set_xlabel(literal(series[0].results.variables[0]))
    panels[-1].set_xscale(_scale_for(np.concatenate([s.axes[0] for s in series])))
    if has_ratio:
        panels[1].axhspan(1 - TOLERANCE, 1 + TOLERANCE, color="0.92", linewidth=0, zorder=0)
        panels[1].axhline(1, color=GREY, linewidth=0.8, zorder=1)
        panels[1].set_ylabel(RATIO_LABEL)
        figure.align_ylabels(panels)
    return figure


def _scale_for(values: NDArray[Any]) -> str:
    low, high = _extent(values)
    return "log" if low > 0 and high > WIDE_RANGE * low else "linear"


def _extent(values: NDArray[Any]) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (known.min(), known.max()) if known.size else (0, 1)


def _draw_maps(series: Sequence[Series], label: str, has_ratio: bool) -> Figure:
    limits = [s.grid(s.results.methods[0])[0] for s in series]
    every = np.concatenate(limits, axis=None)
    scale = LogNorm if _scale_for(every) == "log" else Normalize
    methods = " or ".join({s.results.methods[0]: None for s in series})
    rows = [(limits, scale(*_extent(every)), f"{methods}: {label}", "#.3g")]
    if has_ratio:
        ratios = [s.grid("ratio")[0] for s in series]
        reach = np.nanmax(np.abs(np.concatenate(ratios, axis=None) - 1), initial=2 * TOLERANCE)
        rows.append((ratios, Normalize(1 - reach, 1 + reach), RATIO_LABEL, ".2f"))

    figure = new_figure(1.8 + 3.1 * len(series), 1.0 + 2.8 * len(rows))
    panels = figure.subplots(len(rows), len(series), squeeze=False)
    for row, (maps, norm, name, digits) in zip(panels, rows, strict=True):
        # Both colour maps grow lighter all the way, and so keep their order in grey.
        colours = "cividis" if name == RATIO_LABEL else "Blues_r"
        for axes, s, values in zip(row, series, maps, strict=True):
            image = axes.imshow(values.T, colours, norm, origin="lower", aspect="auto")
            _label_cells(axes, s, values, norm, digits)
        figure.colorbar(image, ax=row, label=name, pad=0.02)
    for axes, s in zip(panels[0], series, strict=True):
        missing = np.argwhere(s.has_no_limit(s.results.methods[0]))
        axes.plot(*missing.T, "^", color=GREY, scalex=False, scaley=False)
        axes.set_title(literal(s.label) + f" (▲ {NO_LIMIT})" * bool(missing.size))
    across, up = map(literal, series[0].results.variables)
    for axes in panels[-1]:
        axes.set_xlabel(across)
    for axes in panels[:, 0]:
        axes.set_ylabel(up)
    return figure


def _label_cells(axes: Axes, s: Series, values: NDArray[Any], norm: Any, digits: str) -> None:
    """Name the columns and rows, and write each cell's value in it if there is room."""
    axes.minorticks_off()
    axes.tick_params(length=0)
    for axis, ticks in zip((axes.xaxis, axes.yaxis), s.axes, strict=True):
        shown = range(0, len(ticks), -(-len(ticks) // MOST_LABELS))
        axis.set_ticks(shown, [f"{ticks[k]:.4g}" for k in shown])
    if max(values.shape) <= MOST_LABELS:
        for column, row in np.argwhere(np.isfinite(values)):
            value = values[column, row]
            colour = "white" if norm(value) < 0.42 else "black"
            text = format(value, digits).rstrip(".")
            axes.text(column, row, text, color=colour, ha="center", va="center", size="small")
