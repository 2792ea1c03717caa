"""The plots of a fit's parameters: pulls, correlations, impacts, and the scan of μ."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from sheltie.display import style
from sheltie.display.style import literal, new_figure
from sheltie.display.table import Measured, number
from sheltie.results.fit.parts import (
    Covariance,
    FittedParameter,
    Impact,
    ProfileScan,
)

MOST_PULLS, MOST_CORRELATED, MOST_IMPACTS = 60, 20, 15  # that can be read on one page
LONGEST_LABEL = 44  # characters; more would squeeze the axes


def draw_pulls(parameters: Sequence[FittedParameter]) -> Figure:
    pulled = [p for p in parameters if p.pull is not None]
    by_change = sorted(pulled, key=lambda p: -abs(p.pull or 0) - abs(1 - (p.constraint or 1)))
    names = {p.name for p in by_change[:MOST_PULLS]}
    shown = sorted((p for p in pulled if p.name in names), key=lambda p: p.is_per_bin)
    figure = _figure_for_rows([p.name for p in shown], row_height=0.19, margin=1.1)
    axes = figure.subplots()
    axes.axvspan(-2, 2, color=style.OUTER_BAND, linewidth=0)
    axes.axvspan(-1, 1, color=style.INNER_BAND, linewidth=0)
    _pull_rows(axes, shown)
    if len(shown) < len(pulled):
        axes.set_title(f"The {len(shown)} most pulled or constrained of {len(pulled):,}")
    return figure


def _pull_rows(axes: Axes, parameters: Sequence[FittedParameter]) -> None:
    """One row for each parameter, from the top. Those without a constraint get no point."""
    pulls = np.array([p.pull for p in parameters], float)
    errors = np.array([p.constraint or 0 for p in parameters])
    rows = np.arange(len(parameters))
    axes.axvline(0, color=style.GREY, linewidth=0.8, linestyle="--")
    axes.errorbar(
        pulls, rows, xerr=errors, fmt="o", color=style.BLACK, markersize=3.5, label="pull"
    )
    reach = max(2.5, 1.05 * np.nanmax(np.abs(pulls) + errors, initial=0))
    axes.set(xlim=(-reach, reach), ylim=(len(rows) - 0.4, -0.6), xlabel="(θ − θ₀) / σ₀")
    axes.set_yticks(rows, [_label(p.name) for p in parameters], fontsize="small")
    axes.tick_params(axis="y", which="both", left=False, right=False)


def draw_impacts(
    impacts: Sequence[Impact], parameters: Sequence[FittedParameter], poi: str
) -> Figure:
    shown = impacts[:MOST_IMPACTS]
    figure = _figure_for_rows([impact.name for impact in shown], row_height=0.28, margin=2.0)
    bars = figure.subplots()
    pulls, rows = bars.twiny(), np.arange(len(shown))
    prefit = np.array([impact.prefit or (0, 0) for impact in shown])
    postfit = np.array([impact.postfit for impact in shown])
    for side, sign, colour in ((1, "+", style.BLUE), (0, "−", style.ORANGE)):
        bars.barh(rows, prefit[:, side], 0.7, fill=False, edgecolor=colour, label=f"θ {sign} σ₀")
        bars.barh(rows, postfit[:, side], 0.7, color=colour, alpha=0.7, label=f"θ {sign} error")
    by_name = {p.name: p for p in parameters}
    parameters = [by_name[impact.name] for impact in shown]
    _pull_rows(pulls, parameters)
    for row, p in enumerate(parameters):
        if p.pull is None:
            text = f" {Measured(p.value, p.error)}"
            pulls.text(
                0.01, row, text, transform=pulls.get_yaxis_transform(), va="center", size="small"
            )
    reach = 1.1 * max(np.abs(prefit).max(), np.abs(postfit).max()) or 1
    bars.set(xlim=(-reach, reach), xlabel=f"Change of the fitted {_label(poi)}")
    bars.tick_params(axis="y", which="both", left=False, right=False, labelsize="small")
    figure.legend(loc="outside lower center", ncols=5, columnspacing=1)
    return figure


def draw_correlations(covariance: Covariance, poi: str | None) -> Figure:
    matrix, names = covariance.correlation, covariance.names
    strength = np.abs(matrix - np.eye(len(names))).max(axis=1) + [name == poi for name in names]
    kept = np.sort(np.argsort(-strength, stable=True)[:MOST_CORRELATED])
    matrix, labels = matrix[np.ix_(kept, kept)], [_label(names[k]) for k in kept]
    side = 1.8 + 0.32 * len(kept) + 0.06 * max(map(len, labels))
    figure = new_figure(side + 1.2, side)
    axes = figure.subplots()
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, label="Correlation", shrink=0.7)
    for (row, column), value in np.ndenumerate(matrix):
        if row != column and abs(value) >= 0.05:
            colour = "white" if abs(value) > 0.6 else style.BLACK
            text = f"{value:.2f}".replace("-", "−")
            axes.text(column, row, text, ha="center", va="center", color=colour, size="xx-small")
    axes.set_xticks(range(len(kept)), labels, rotation=90, fontsize="small")
    axes.set_yticks(range(len(kept)), labels, fontsize="small")
    axes.tick_params(which="both", length=0)
    if len(kept) < len(names):
        axes.set_title(f"The {len(kept)} most correlated of {len(names):,} parameters")
    return figure


def draw_scan(scan: ProfileScan, mu: FittedParameter, *, is_asimov: bool) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    axes.plot(scan.mu, scan.statistic, ".-", color=style.BLACK, label="profile likelihood")
    if mu.error and mu.status == "fitted":
        mus = np.linspace(scan.mu[0], scan.mu[-1], 200)
        parabola = ((mus - mu.value) / mu.error) ** 2
        axes.plot(mus, parabola, "--", color=style.VERMILION, label="from the curvature")
    top = 1.3 * max(*scan.statistic, 4)
    for sigmas in (1, 2):
        axes.axhline(sigmas**2, color=style.GREY, linewidth=0.8, linestyle=":")
        where = axes.get_yaxis_transform()
        axes.text(0.98, sigmas**2, f"{sigmas}σ", transform=where, ha="right", va="bottom")
    axes.set(xlabel=_label(mu.name), ylabel="−2 ln λ", ylim=(min(0, *scan.statistic), top))
    ends = (mu.interval.lower, mu.interval.upper) if mu.interval else (None, None)
    lower, upper = (
        sign * np.inf if end is None else end for sign, end in zip((-1, 1), ends, strict=True)
    )
    summary = f"{number(mu.value, 3)} in [{number(lower, 3)}, {number(upper, 3)}]".replace("-", "−")
    axes.legend(loc="upper center", title="Asimov data: " * is_asimov + summary)
    return figure


def _figure_for_rows(names: Sequence[str], row_height: float, margin: float) -> Figure:
    longest = min(max(map(len, names)), LONGEST_LABEL)
    return new_figure(5.2 + 0.07 * longest, margin + row_height * len(names))


def _label(name: str) -> str:
    half = LONGEST_LABEL // 2
    return literal(name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}")
