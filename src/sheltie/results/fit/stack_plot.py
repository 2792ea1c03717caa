"""The data against the stacked model, with their ratio below."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from scipy.special import gammaincinv

from sheltie.display import style
from sheltie.display.style import literal, new_figure
from sheltie.model import Array
from sheltie.results.fit.parts import ChannelYields, Prediction

MOST_PANELS = 12  # of more channels, each is drawn as one bin
MOST_ERROR_BARS = 300  # more would merge into a block
EMPTY = 1e-6  # events; such a bin has no ratio, and does not stretch the axis
WIDE_RANGE = 30  # yields that span more than this factor get a logarithmic axis
SIGNAL_COLOUR, OTHERS = style.VERMILION, "other backgrounds"
BACKGROUND_COLOURS = (
    style.SKY,
    style.ORANGE,
    style.GREEN,
    style.PURPLE,
    "#F0E442",
    style.BLUE,
    "#BBBBBB",
)
ONE_SIGMA_TAIL = 0.158655  # Φ(−1)


class Panel(NamedTuple):
    """What one pair of axes shows. Bins are named by `labels`, or numbered if without `edges`."""

    title: str
    edges: Array | None
    labels: Sequence[str]
    data: Array
    is_dropped: NDArray[np.bool_]
    backgrounds: dict[str, Array]
    signal: Array
    error: Array


def draw_stacks(channels: Sequence[ChannelYields], *, is_fitted: bool, is_asimov: bool) -> Figure:
    """One panel for each channel, or one for all if they are many or have one bin each."""
    panels = [_panel(c, c.postfit if is_fitted else c.prefit) for c in channels]
    if len(panels) > MOST_PANELS or all(len(c.data) == 1 for c in channels):
        errors = [(c.postfit if is_fitted else c.prefit).total.sum_error for c in channels]
        panels = [_summary(panels, np.array(errors))]
    groups = _groups(panels)

    n_columns = min(len(panels), 2 if len(panels) == 4 else 3)
    n_rows = math.ceil(len(panels) / n_columns)
    labels = panels[0].labels
    width = max(4.2 * n_columns, 5.0, min(1.5 + 0.2 * len(labels), 30)) + 1.7
    figure = new_figure(width, 4.2 * n_rows + 0.06 * min(max(map(len, labels), default=0), 60))
    grid = figure.add_gridspec(n_rows, n_columns)
    for k, panel in enumerate(panels):
        halves = grid[k].subgridspec(2, 1, height_ratios=(3, 1), hspace=0)
        upper = figure.add_subplot(halves[0])
        lower = figure.add_subplot(halves[1], sharex=upper)
        upper.tick_params(labelbottom=False)
        _draw_panel(upper, lower, panel, groups, "Asimov data" if is_asimov else "data")
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    # The legend lists the layers as they are stacked, though a panel may lack some.
    layers = [label for label, _, _ in groups]
    order = [label for label in dict.fromkeys([*layers, *entries]) if label in entries][::-1]
    title = "After the fit" if is_fitted else "Before the fit"
    figure.legend([entries[k] for k in order], order, loc="outside right upper", title=title)
    return figure


def _panel(channel: ChannelYields, prediction: Prediction) -> Panel:
    samples = {name: np.array(yields.values) for name, yields in prediction.samples.items()}
    n_bins = len(channel.data)
    return Panel(
        title=channel.name,
        edges=None if channel.edges is None else np.array(channel.edges),
        labels=(),
        data=np.array(channel.data),
        is_dropped=np.isin(np.arange(n_bins), channel.dropped),
        backgrounds={name: row for name, row in samples.items() if name not in channel.signals},
        signal=sum((samples[name] for name in channel.signals), np.zeros(n_bins)),
        error=np.array(prediction.total.errors),
    )


def _summary(panels: list[Panel], errors: Array) -> Panel:
    names = dict.fromkeys(name for panel in panels for name in panel.backgrounds)
    return Panel(
        title="",
        edges=None,
        labels=[panel.title for panel in panels],
        data=np.array([panel.data.sum() for panel in panels]),
        is_dropped=np.array([panel.is_dropped.all() for panel in panels]),
        backgrounds={n: np.array([np.sum(p.backgrounds.get(n, 0)) for p in panels]) for n in names},
        signal=np.array([panel.signal.sum() for panel in panels]),
        error=errors,
    )


def _groups(panels: list[Panel]) -> list[tuple[str, str, list[str]]]:
    """The label, colour and samples of each layer from the bottom. Small ones are merged."""
    shares: Counter[str] = Counter()
    for panel in panels:
        sizes = {name: np.abs(row).sum() for name, row in panel.backgrounds.items()}
        shares.update({name: size / (sum(sizes.values()) or 1) for name, size in sizes.items()})
    names, last = [name for name, _ in shares.most_common()], len(BACKGROUND_COLOURS) - 1
    layers = [[name] for name in names[:last]] + [names[last:]] * (len(names) > last)
    return [
        (literal(members[0]) if len(members) == 1 else OTHERS, colour, members)
        for members, colour in zip(layers, BACKGROUND_COLOURS, strict=False)
    ][::-1]


def _draw_panel(
    upper: Axes,
    lower: Axes,
    panel: Panel,
    groups: list[tuple[str, str, list[str]]],
    data_label: str,
) -> None:
    n_bins = len(panel.data)
    edges = np.arange(n_bins + 1) - 0.5 if panel.edges is None else panel.edges

    def fill(axes: Axes, bottom: Array, top: Array, linewidth: float = 0, **look: Any) -> None:
        low, high = (np.append(y, y[-1]) for y in (bottom, top))
        axes.fill_between(edges, low, high, step="post", linewidth=linewidth, **look)

    total = np.zeros(n_bins)
    for label, colour, members in groups:
        if rows := [panel.backgrounds[name] for name in members if name in panel.backgrounds]:
            fill(upper, total, total := total + sum(rows), facecolor=colour, label=label)
    if panel.signal.sum() > 0:
        fill(upper, total, total + panel.signal, facecolor=SIGNAL_COLOUR, label="signal")
    elif panel.signal.any():  # an outline, since it reaches down into the backgrounds
        outline = {"facecolor": "none", "edgecolor": SIGNAL_COLOUR, "label": "negative signal"}
        fill(upper, total, total + panel.signal, 1, **outline)
    total = total + panel.signal
    scale = np.where(total > EMPTY, total, np.nan)
    hatched = {"facecolor": "none", "edgecolor": "#444444", "hatch": "////"}
    fill(upper, total - panel.error, total + panel.error, 0, label="uncertainty", **hatched)
    fill(lower, 1 - panel.error / scale, 1 + panel.error / scale, 0, **hatched)

    bars, centres = _poisson_errors(panel.data), (edges[1:] + edges[:-1]) / 2
    is_crowded = n_bins > MOST_ERROR_BARS
    for which, face, label in (
        (~panel.is_dropped, "black", data_label),
        (panel.is_dropped, "white", "not fitted"),
    ):
        if which.any():
            for axes, unit in ((upper, np.ones(n_bins)), (lower, scale)):
                axes.errorbar(
                    centres[which],
                    (panel.data / unit)[which],
                    None if is_crowded else (bars / unit)[:, which],
                    fmt="o",
                    color=style.BLACK,
                    markerfacecolor=face,
                    markersize=1 if is_crowded else 3.5,
                    linewidth=1,
                    label=label,
                )

    _set_ranges(upper, lower, total, panel.data + bars[1], panel.data / scale, panel.error / scale)
    lower.axhline(1, color=style.GREY, linewidth=0.8)
    upper.set(title=literal(panel.title), ylabel="Events per bin")
    lower.set_xlim(edges[0], edges[-1])
    lower.set_ylabel("Data / model", fontsize="small")
    if panel.edges is None:
        lower.tick_params(axis="x", which="minor", length=0)
        upper.tick_params(axis="x", which="minor", length=0)
        if panel.labels:
            lower.set_xticks(centres, map(literal, panel.labels), rotation=90, fontsize="small")
        else:
            lower.set_xlabel("Bin")
            lower.locator_params(axis="x", integer=True, min_n_ticks=1)


def _set_ranges(
    upper: Axes, lower: Axes, total: Array, highest: Array, ratio: Array, band: Array
) -> None:
    top, positive = max(total.max(), highest.max()), total[total > EMPTY]
    if positive.size and positive.max() > WIDE_RANGE * positive.min():
        upper.set(yscale="log", ylim=(max(min(positive.min() / 5, top / 100), top * 1e-9), 3 * top))
    else:
        upper.set_ylim(0, 1.2 * top)
    reach = 1.3 * np.nanmax(np.maximum(np.abs(ratio - 1), band), initial=1e-3)
    lower.set_ylim(max(1 - reach, 0), 1 + min(reach, 3))


def _poisson_errors(counts: Array) -> Array:
    """[below, above]: Garwood's central 68% interval."""
    lower = np.where(counts > 1e-3, gammaincinv(np.maximum(counts, 1e-3), ONE_SIGMA_TAIL), 0)
    return np.array([counts - lower, gammaincinv(counts + 1, 1 - ONE_SIGMA_TAIL) - counts])
