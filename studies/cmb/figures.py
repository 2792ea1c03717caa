"""Figs. 1 to 3 of the paper."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from sheltie.nested import Estimate, Shift

BLUE, RED = "#0072B2", "#D55E00"
PAIRS = ((1, 5), (0, 2), (3, 4))


def contours(full: Estimate, partial: Estimate, truth: np.ndarray) -> Figure:
    """Fig. 1: the 68% and 95% regions of both fits to one sky, as Gaussians."""
    n = len(truth)
    figure = Figure(figsize=(8.5, 8), layout="constrained")
    grid = figure.subplots(n - 1, n - 1, sharex="col", sharey="row")
    angle = np.linspace(0, 2 * np.pi, 100)
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.set_axis_off()
            continue
        pair = [column, row + 1]
        for fit, colour, label in ((partial, RED, "partial"), (full, BLUE, "full")):
            root = np.linalg.cholesky(fit.covariance[np.ix_(pair, pair)])
            for content in (0.95, 0.68):
                edge = np.sqrt(stats.chi2.ppf(content, 2)) * root @ [np.cos(angle), np.sin(angle)]
                shown = label if content == 0.95 else None
                axes.fill(
                    *(edge.T + fit.values[pair]).T, color=colour, alpha=0.4, lw=0, label=shown
                )
        axes.plot(*truth[pair], "k+", label="truth")
        axes.set(xlabel=full.names[column], ylabel=full.names[row + 1])
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=8)
        axes.label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="upper right", fontsize=12)
    return figure


def scatter(expected: Shift, shifts: np.ndarray, seed: int) -> Figure:
    """Fig. 2: the skies' shifts in pairs of parameters, over 500 draws from Eq. 13."""
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    draws = expected.draw(500, seed=seed)
    for axes, (x, y) in zip(figure.subplots(1, len(PAIRS)), PAIRS, strict=True):
        axes.plot(draws[:, x], draws[:, y], "o", color=RED, mfc="none", ms=3, label="Eq. 13")
        axes.plot(shifts[:, x], shifts[:, y], "o", color=BLUE, ms=5, label=f"{len(shifts)} skies")
        axes.set(xlabel=f"shift of {expected.names[x]}", ylabel=f"shift of {expected.names[y]}")
        axes.locator_params(nbins=4)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def histogram(chi2: dict[str, np.ndarray], ndof: int) -> Figure:
    """Fig. 3: the χ² of the skies' shifts. The last bin holds all that lie beyond."""
    figure = Figure(figsize=(6.8, 4.2), layout="constrained")
    axes, edges = figure.subplots(), np.arange(31)
    looks = ({"fill": True, "color": "#BBBBBB"}, {"color": RED, "ls": "--"}, {"color": BLUE})
    for (label, values), look in zip(chi2.items(), looks, strict=True):
        density, _ = np.histogram(np.minimum(values, edges[-1]), edges, density=True)
        axes.stairs(density, edges, label=label, lw=1.5, **look)
    x = np.linspace(0, edges[-1], 300)
    axes.plot(x, stats.chi2.pdf(x, ndof), "k", label=f"χ² law, ndof = {ndof}")
    axes.set(xlabel="χ² of the shift", ylabel="probability density", xlim=(0, edges[-1]))
    axes.legend()
    return figure
