"""The distributions of a test statistic, with and without the signal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sheltie.display import style
from sheltie.display.text import number_or_infinity

# The edges of the bins, and their probabilities with the signal and without it.
type Binned = tuple[Sequence[float], Sequence[float], Sequence[float]]

SYMBOLS = frozendict(
    qtilde=r"$\tilde{q}_\mu$",
    q=r"$q_\mu$",
    tevatron=r"$-2 \ln \, L(\mu) / L(0)$, profiled",
    lep=r"$-2 \ln \, L(\mu) / L(0)$, nominal",
)


def draw_distributions(
    methods: Mapping[str, Binned], statistic: str, hypothesis: str, observed: float | None
) -> Figure:
    """Histograms for the ``toys`` among `methods`, under curves for the ``asymptotic``."""
    figure = style.new_figure(6.4, 5.4)
    axes = figure.add_subplot()
    looks = ((style.literal(hypothesis), style.VERMILION, "-"), ("background", style.BLUE, "--"))
    peaks = []
    for method, (edges, *probabilities) in methods.items():
        widths = np.diff(edges)
        for (name, colour, dashes), inside in zip(looks, probabilities, strict=True):
            density, label = np.asarray(inside) / widths, f"{method.capitalize()}, {name}"
            if method == "toys":
                hatch = "" if dashes == "-" else "///"
                look: dict[str, Any] = {
                    "facecolor": (colour, 0.1 if hatch else 0.35),
                    "edgecolor": (colour, 0.6),
                }
                axes.stairs(density, edges, fill=True, hatch=hatch, lw=0.8, label=label, **look)
            else:
                # A first bin at zero holds a spike, which no curve can show.
                shown = slice(int(edges[0] == 0), None)
                centres, density = (edges[:-1] + widths / 2)[shown], density[shown]
                axes.plot(centres, density, dashes, color=colour, label=label)
            peaks.append(density.max())
        axes.set_xlim(edges[0], edges[-1])
    if observed is not None:
        label = f"Observed: {number_or_infinity(observed, 3)}"
        if np.isfinite(observed):
            axes.axvline(observed, color=style.BLACK, label=label, clip_on=False)
        else:
            edge, marker = (1, ">") if observed > 0 else (0, "<")
            arrow: dict[str, Any] = {"color": style.BLACK, "transform": axes.transAxes}
            axes.plot(edge, 0.5, marker, label=label, clip_on=False, **arrow)
    if not methods:
        message = "The method gives no distributions for this model."
        axes.text(0.5, 0.7, message, ha="center", transform=axes.transAxes)
    peaks = [peak for peak in peaks if peak > 0] or [1.0]
    axes.set_ylim(max(1e-3 * min(peaks), 1e-7 * max(peaks)), 2 * max(peaks))
    axes.set(xlabel=SYMBOLS.get(statistic, statistic), ylabel="Probability density", yscale="log")
    if methods or observed is not None:
        figure.legend(loc="outside upper center", ncols=2)
    return figure
