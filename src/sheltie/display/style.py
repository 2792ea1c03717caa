"""The look of all plots, and how they are made and saved. Matplotlib is imported only to draw.

A drawing function makes its figure with `new_figure` and returns it; `render` runs it in a style
and saves the result. Write labels in Unicode (μ, σ), and pass users' text through `literal`.
"""

import re
from collections.abc import Callable
from typing import Any

lazy import matplotlib.style
lazy import mplhep
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.rcsetup import cycler
lazy from numpy.typing import NDArray

from sheltie.atomic import PathLike, atomic_path, format_of
from sheltie.display.text import printable
from sheltie.errors import InputError
lazy from sheltie.display.figure import NotebookFigure

PLOT_FORMATS = (".pdf", ".png", ".svg", ".eps", ".jpg", ".jpeg")
EXPERIMENTS = frozendict(ATLAS="ATLAS", CMS="CMS", LHCb="LHCb2", ALICE="ALICE")
# The experiments' sizes suit figures of their own size and layout, so they are not taken over.
LAYOUT = re.compile(r"size|width|pad|^(figure|savefig|legend|lines)\.")

# Okabe and Ito's colours, which colour-blind readers can tell apart. For print in grey, give each
# curve its own dashes or marker too.
BLACK, GREY = "#000000", "#777777"
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
TOYS, ASYMPTOTIC = BLACK, VERMILION
INNER_BAND, OUTER_BAND = "#7FBF9B", "#FBEFA5"  # ±1σ and ±2σ, the first darker

PAPER = frozendict(
    {
        "font.size": 11,
        "axes.labelsize": 12,
        "axes.titlesize": 11,
        "legend.fontsize": 9.5,
        "legend.frameon": False,
        "lines.linewidth": 1.5,
        "xtick.top": True,
        "ytick.right": True,
        **{f"{axis}tick.direction": "in" for axis in "xy"},
        **{f"{axis}tick.minor.visible": True for axis in "xy"},
        "axes.axisbelow": False,
        "savefig.dpi": 150,
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
        "ps.fonttype": 42,
    }
)


def new_figure(width: float = 6.4, height: float = 4.8) -> Figure:
    """An empty figure that pyplot knows nothing of, with its size in inches."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def mark_no_limit(axes: Axes, x: NDArray, row: int, **look: Any) -> None:
    """Arrowheads along the top of `axes`, at the `x` where curve number `row` has no limit."""
    if len(x):
        along_top = axes.get_xaxis_transform()
        axes.plot(x, [0.97 - 0.03 * row] * len(x), "^", transform=along_top, zorder=4, **look)


def render(
    draw: Callable[[], Figure],
    path: PathLike | None = None,
    style: str | None = None,
) -> Figure:
    """Call `draw` in the paper style or an experiment's, and save its figure if given a `path`."""
    file_format = None if path is None else format_of(path, PLOT_FORMATS, "plot")
    with matplotlib.style.context(["default", *_settings(style)]):
        figure = draw()
        if path is not None:
            with atomic_path(path) as scratch:
                figure.savefig(scratch, format=file_format)
    return figure


def literal(text: str) -> str:
    """`text` such that Matplotlib draws it as it is, also in a legend."""
    escaped = printable(text).replace("$", r"\$")
    # A legend leaves out labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def _settings(style: str | None) -> list[dict[str, Any]]:
    paper = {**PAPER, "axes.prop_cycle": cycler(color=COLOURS)}
    if style is None:
        return [paper]
    known = {name.casefold(): sheet for name, sheet in EXPERIMENTS.items()}
    if style.casefold() not in known:
        raise InputError(f"the style is {style!r}, not one of {', '.join(EXPERIMENTS)}")
    sheet = getattr(mplhep.style, known[style.casefold()])
    look = {key: value for key, value in sheet.items() if not LAYOUT.search(key)}
    # Of the experiments' fonts only this one comes with mplhep; the second fills its gaps.
    return [paper, look, {"font.family": ["TeX Gyre Heros", "DejaVu Sans"]}]
