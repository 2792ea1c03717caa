"""CLs against μ, with the expected band."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from sheltie.display import style
from sheltie.display.text import NO_LIMIT, number

SMALLEST = 1e-12  # CLs, so that Φ⁻¹ stays finite; it is far below the axis


class Curves(NamedTuple):
    """One method's CLs at the signal strengths `mu`, and the limits that follow."""

    method: str
    mu: Sequence[float]
    observed: Sequence[float] | None
    expected: Sequence[Sequence[float]]  # [quantile, mu]
    observed_limit: float | None
    expected_limits: Sequence[float]


def draw_cls_curves(
    methods: Sequence[Curves], poi: str, cl: float, quantiles: Sequence[str]
) -> Figure:
    """The first of `methods` gets filled bands, and the second outlines."""
    figure = style.new_figure(6.4, 5.4)
    axes = figure.add_subplot()
    end = _end_of(methods)
    for curves in methods:
        _draw_method(axes, curves, end, quantiles, is_filled=curves is methods[0], level=1 - cl)
    axes.axhline(1 - cl, color=style.GREY, linewidth=0.8)
    axes.annotate(
        f"{100 * cl:g}% CL",
        (0, 1 - cl),
        xytext=(8, -3),
        va="top",
        textcoords="offset points",
        fontsize="small",
    )
    if not any(curves.mu for curves in methods):
        message = f"No value of {style.literal(poi)} is excluded."
        axes.text(0.5, 0.7, message, ha="center", transform=axes.transAxes)
    axes.set(xlim=(0, end), yscale="log", ylim=((1 - cl) / 10, 1.2))
    axes.set(xlabel=style.literal(poi), ylabel=r"$\mathrm{CL_s}$")
    figure.legend(loc="outside upper center", ncols=2, handlelength=3.2)
    return figure


def _end_of(methods: Sequence[Curves]) -> float:
    """The largest μ to show: beyond every limit, or if there is none, the last one visited."""
    limits = [x for c in methods for x in (*c.expected_limits, c.observed_limit) if x is not None]
    if finite := [limit for limit in limits if limit < np.inf]:
        return 1.1 * max(finite)
    return max((mu for curves in methods for mu in curves.mu), default=1.0)


def interpolate(mu: Sequence[float], cls: Sequence[float], at: NDArray) -> NDArray:
    """CLs between the visited `mu`, from CLs(0) = 1, without overshoot. It is NaN beyond them.

    Φ⁻¹(CLs / 2) is nearly linear in μ, and for the asymptotic median exactly so.
    """
    knots, first = np.unique([0.0, *mu], return_index=True)
    scores = ndtri(np.clip([1.0, *cls], SMALLEST, 1) / 2)[first]
    is_known = np.isfinite(scores)
    if is_known.sum() < 2:
        return np.full(len(at), np.nan)
    return 2 * ndtr(PchipInterpolator(knots[is_known], scores[is_known], extrapolate=False)(at))


def _draw_method(
    axes: Axes, curves: Curves, end: float, quantiles: Sequence[str], is_filled: bool, level: float
) -> None:
    name = curves.method.capitalize()
    colour, marker = (style.TOYS, "o") if is_filled else (style.ASYMPTOTIC, "s")
    mu = np.union1d(np.linspace(0, end, 400), [m for m in curves.mu if m < end])
    # Thick lines and solid markers tell the first method from the second, also in grey.
    line: dict[str, Any] = {"color": colour, "linewidth": 2.0 if is_filled else 1.2, "zorder": 3}
    face = colour if is_filled else "white"

    def draw(cls: Sequence[float], limit: float, dashes: str, what: str) -> None:
        label = f"{name}, {what}: {number(limit, 3) if limit < np.inf else NO_LIMIT}"
        axes.plot(mu, interpolate(curves.mu, cls, mu), dashes, **line)
        axes.plot(limit, level, dashes, marker=marker, mfc=face, label=label, **line)

    if curves.observed is not None and curves.observed_limit is not None:
        draw(curves.observed, curves.observed_limit, "-", "observed")
    draw(curves.expected[2], curves.expected_limits[2], "--", f"expected {quantiles[2]}")
    bands = ((1, 3, style.INNER_BAND, "-."), (0, 4, style.OUTER_BAND, ":"))
    for low, high, fill, dashes in bands:
        label = f"{name}, expected {quantiles[low]} to {quantiles[high]}"
        if curves.expected_limits[high] == np.inf:
            label += f"\n({NO_LIMIT} at {quantiles[high]})"
        edges = [interpolate(curves.mu, curves.expected[k], mu) for k in (low, high)]
        if is_filled:
            axes.fill_between(
                mu, edges[0], edges[1], color=fill, linewidth=0, zorder=low / 2, label=label
            )
        else:
            lines = axes.plot(mu, np.transpose(edges), dashes, color=colour, linewidth=0.9)
            lines[0].set_label(label)
