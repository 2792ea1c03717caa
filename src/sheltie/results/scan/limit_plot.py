"""The limit plot of a scan over one variable."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sheltie.display import style
from sheltie.display.text import NO_LIMIT
from sheltie.results.comparison.record import TOLERANCE
from sheltie.results.points.entry import measured
from sheltie.results.points.record import headline_limits, poi_of
from sheltie.results.scan.signal_grid import SignalGrid
from sheltie.results.scan.tables import ranges_text

HEADROOM = 0.15  # of the height, kept free for the marks of points without a limit


def bands_of(scan: SignalGrid) -> list[tuple[str, str, str, str]]:
    """For the inner and the outer band, the limits at its edges, its colour and its label."""
    inner, outer = "±1σ", "±2σ"
    if quantiles := scan.settings.get("quantiles"):
        ends = [f"{100 * quantile:.4g}%" for quantile in quantiles]
        inner, outer = f"{ends[1]} to {ends[3]}", f"{ends[0]} to {ends[4]}"
    return [
        ("minus1", "plus1", style.INNER_BAND, f"Expected {inner}, {scan.methods[0]}"),
        ("minus2", "plus2", style.OUTER_BAND, f"Expected {outer}, {scan.methods[0]}"),
    ]


def line_of(scan: SignalGrid, method: str, which: str) -> dict[str, Any]:
    """The look and label of a limit. Width as well as colour tells the methods apart."""
    is_first = method == scan.methods[0]
    return {
        "color": style.TOYS if is_first else style.ASYMPTOTIC,
        "linewidth": 2.0 if is_first else 1.2,
        "linestyle": "-" if which == "observed" else "--",
        "label": f"{'Observed' if which == 'observed' else 'Expected'}, {method}",
    }


def confidence(scan: SignalGrid) -> str:
    return f"{100 * scan.settings['cl']:g}% CL"


def draw_limits(scan: SignalGrid, xlabel: str | None, ylabel: str | None) -> Figure:
    """The limits with the first method's bands, and below them the ratio if there are two."""
    if len(scan.methods) > 1:
        figure = style.new_figure(6.8, 6.6)
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        _draw_ratio(bottom, scan)
    else:
        figure = style.new_figure(6.8, 5.4)
        top = bottom = figure.add_subplot()
    _draw_methods(top, scan)
    _draw_prediction(top, scan)
    _draw_missing_limits(top, scan)
    quantity = poi_of(scan) if scan.theory is None else "the cross-section"
    top.set_ylabel(style.literal(ylabel or f"{confidence(scan)} limit on {quantity}"))
    bottom.set_xlabel(style.literal(xlabel or scan.axes[0]))
    top.set_xscale(scan.scales[0])
    figure.align_ylabels()
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _draw_methods(axes: Axes, scan: SignalGrid) -> None:
    x = scan.places[:, 0]
    for method in scan.methods:
        for which in headline_limits(scan):
            is_marked = which == "observed" and method == scan.methods[0]
            marker = "o" if is_marked else "_" if len(x) == 1 else ""
            line = line_of(scan, method, which)
            axes.plot(x, scan.limits(method, which), marker=marker, markersize=4, zorder=3, **line)
    for k, (low, high, colour, label) in enumerate(bands_of(scan)):
        edges = scan.limits(which=low), scan.limits(which=high)
        look: dict[str, Any] = {"color": colour, "zorder": 1 - k / 2}
        axes.fill_between(x, *edges, linewidth=20 * (len(x) == 1), label=label, **look)
    if not np.isfinite(axes.dataLim.intervaly).all():  # there is no limit at all
        axes.update_datalim(np.transpose([x, scan.predicted]))
    axes.set_yscale("log")
    axes.margins(x=0.02)


def _draw_missing_limits(axes: Axes, scan: SignalGrid) -> None:
    """Where there is no limit, a band runs off the top, and an arrowhead replaces a line."""
    x = scan.places[:, 0]
    lines = [(method, which) for method in scan.methods for which in headline_limits(scan)]
    if not any(np.isinf(scan.limits(*line)).any() for line in [*lines, (None, "plus2")]):
        return
    bottom, top = axes.get_ylim()
    top *= (top / bottom) ** HEADROOM
    axes.set_ylim(bottom, top)
    for k, (low, high, colour, _) in enumerate(bands_of(scan)):
        edges = scan.limits(which=low), np.minimum(scan.limits(which=high), top)
        axes.fill_between(x, *edges, linewidth=20 * (len(x) == 1), color=colour, zorder=1 - k / 2)
    for k, (method, which) in enumerate(lines):
        line = line_of(scan, method, which)
        style.mark_no_limit(
            axes,
            x[np.isinf(scan.limits(method, which))],
            row=k,
            color=line["color"],
            markerfacecolor=line["color"] if which == "observed" else "white",
            label=f"{line['label']}: {NO_LIMIT}",
        )


def _draw_prediction(axes: Axes, scan: SignalGrid) -> None:
    """The theory curve or μ = 1, and as a bar along the bottom the range that is excluded."""
    x = scan.places[:, 0]
    look: dict[str, Any] = {"color": style.BLUE, "linestyle": "-.", "zorder": 2}
    if scan.theory is None:
        # If all limits are far from 1, then μ is no signal strength, and the line stays outside.
        low, high = axes.get_ylim()
        if low / 10 < 1 < high * 10:
            axes.axhline(1, label=style.literal(f"{poi_of(scan)} = 1"), **look)
    else:
        finer = np.union1d(x, np.clip(scan.theory.values, x[0], x[-1]))
        axes.plot(finer, scan.theory.at(finer), label="Theory", **look)
    which = headline_limits(scan)[0]
    ranges = scan.excluded(which=which)
    name = "Excluded" if which == "observed" else "Expected to be excluded"
    for k, (start, end) in enumerate(ranges):
        label = f"{name}: {ranges_text(ranges)}" if len(ranges) <= 2 else name
        bar: dict[str, Any] = {"facecolor": "none", "edgecolor": style.GREY, "hatch": "////"}
        axes.axvspan(start, end, ymax=0.035, linewidth=0.8, label=None if k else label, **bar)


def _draw_ratio(axes: Axes, scan: SignalGrid) -> None:
    axes.axhspan(1 - TOLERANCE, 1 + TOLERANCE, color="0.9", linewidth=0)
    axes.axhline(1, color=style.GREY, linewidth=0.8)
    for which in headline_limits(scan):
        ratio, error = np.array([measured(p.ratio, which) for p in scan.placed], float).T
        is_observed = which == "observed"
        axes.errorbar(
            scan.places[:, 0],
            ratio,
            error,
            fmt="o-" if is_observed else "s--",
            color=style.ASYMPTOTIC,
            markerfacecolor=style.ASYMPTOTIC if is_observed else "white",
            markersize=4,
            linewidth=1.2,
            label="Observed" if is_observed else "Expected",
        )
    axes.margins(x=0.02, y=0.15)
    axes.set_ylabel("Asymptotic / toys", fontsize="small")
    axes.legend(ncols=2, fontsize="small")
