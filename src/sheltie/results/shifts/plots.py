"""Plots of parameter shifts, after Figs. 2 and 3 of Gratton and Challinor."""

import math
import textwrap
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from sheltie.display import style
from sheltie.results.shifts.parts import (
    ChannelShift,
    ExtensionShift,
    Histogram,
    ParameterShift,
    Scatter,
)

MOST_CHANNELS = 40  # that can be read on one page
FAR = 10  # widths; a toy beyond would squeeze the others into a dot
LEAST_P = 1e-12  # that the axis shows
DATA: frozendict[str, Any] = frozendict(color=style.BLACK, label="data", zorder=5)


def draw_shifts(
    parameters: Sequence[ParameterShift | ExtensionShift],
    scatter: Scatter,
    chi2: float | None,
    ndof: int,
    histogram: Histogram | None,
) -> Figure:
    """Shifts in pairs of the leading parameters, and the distribution of χ²."""
    pairs = list(combinations(range(len(scatter.names)), 2))
    rows, columns = (2, 2) if len(pairs) > 1 else (1, len(pairs) + 1)
    figure = style.new_figure(4.4 * columns + 0.8 * (columns == 1), 3.8 * rows)
    *panels, last = figure.subplots(rows, columns, squeeze=False).flat
    observed = {p.name: p.shift for p in parameters}
    for axes, pair in zip(panels, pairs, strict=True):
        _draw_pair(axes, scatter, list(pair), [observed[scatter.names[k]] for k in pair])
    if panels:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    _draw_chi2(last, chi2, ndof, histogram)
    return figure


def draw_channels(every: Sequence[ChannelShift]) -> Figure:
    """Each channel's p-value, and below which one of so many is significant."""
    channels = every[:MOST_CHANNELS]
    figure = style.new_figure(6.4, 1.6 + 0.25 * len(channels))
    axes, rows = figure.subplots(), np.arange(len(channels))
    p = [max(channel.asymptotic.p or 0, LEAST_P) for channel in channels]
    axes.plot(p, rows, "s", color=style.ASYMPTOTIC, mfc="none", label="asymptotic")
    if tails := [channel.toys for channel in channels if channel.toys]:
        toy_p, errors = np.array([(tail.p, tail.p_error) for tail in tails], float).T
        is_limit = toy_p == 0
        axes.errorbar(
            np.where(is_limit, 3 * errors, toy_p),
            rows,
            xerr=errors,
            xuplims=is_limit,
            fmt=".",
            color=style.TOYS,
            label="toys",
        )
    n_tests = max(sum(channel.ndof > 0 for channel in every), 1)
    axes.axvline(0.05 / n_tests, color=style.GREY, linestyle="--", label=f"5% / {n_tests} channels")
    axes.set_yticks(rows, [_label(channel.name) for channel in channels])
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.set(xscale="log", xlabel="p-value of the shift without the channel")
    axes.set(xlim=(None, 1.3), ylim=(len(channels) - 0.4, -0.6))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _draw_pair(axes: Axes, scatter: Scatter, pair: list[int], observed: list[float | None]) -> None:
    if scatter.shifts:
        toys = np.array(scatter.shifts)
        is_near = (toys**2 < FAR**2 * np.diag(scatter.covariance)).all(axis=1)
        n_far = np.count_nonzero(~is_near)
        label = f"toys ({n_far} of {len(toys)} beyond {FAR}σ)" if n_far else "toys"
        near = toys[is_near][:, pair].T
        axes.plot(*near, "o", color=style.BLUE, markersize=3, alpha=0.7, label=label)
    variances, axes_of_ellipse = np.linalg.eigh(np.array(scatter.covariance)[np.ix_(pair, pair)])
    angle = np.linspace(0, 2 * np.pi, 200)
    unit = axes_of_ellipse * np.sqrt(np.maximum(variances, 0)) @ [np.cos(angle), np.sin(angle)]
    for content, name in ((0.68, "expected, 68% and 95%"), (0.95, None)):
        radius = math.sqrt(-2 * math.log(1 - content))
        axes.plot(*radius * unit, color=style.ASYMPTOTIC, label=name)
    if None not in observed:
        axes.plot(*np.array(observed), "*", markersize=14, markeredgecolor="white", **DATA)
    x, y = (f"shift of {_label(scatter.names[k])}" for k in pair)
    axes.set_xlabel(x, fontsize="small")
    axes.set_ylabel(y, fontsize="small")
    axes.locator_params(nbins=5)


def _draw_chi2(axes: Axes, chi2: float | None, ndof: int, histogram: Histogram | None) -> None:
    end = histogram.edges[-1] if histogram else ndof + 6 * math.sqrt(2 * ndof) + 3
    if histogram:
        density = np.array(histogram.fractions) / np.diff(histogram.edges)
        beyond = 1 - sum(histogram.fractions)
        label = f"toys ({beyond:.1%} beyond)" if beyond > 1e-3 else "toys"
        axes.stairs(density, histogram.edges, fill=True, color=style.SKY, label=label)
    if ndof:
        x, half = np.linspace(end / 80, end, 400), ndof / 2
        law = np.exp((half - 1) * np.log(x / 2) - x / 2 - math.lgamma(half)) / 2
        axes.plot(x, law, color=style.ASYMPTOTIC, label=f"χ² law, ndof = {ndof}")
    if chi2 is not None and chi2 <= end:
        axes.axvline(chi2, ymax=0.7, linestyle="--", **DATA)
    elif chi2 is not None:
        label = f"data, at {chi2:.3g}"
        axes.plot(0.97 * end, 0.1 * axes.get_ylim()[1], ">", color=style.BLACK, label=label)
    axes.set(xlabel="χ²", ylabel="probability density", xlim=(0, end), ylim=(0, None))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper right")


def _label(name: str) -> str:
    return "\n".join(map(style.literal, textwrap.wrap(name, 36, max_lines=2, placeholder="…")))
