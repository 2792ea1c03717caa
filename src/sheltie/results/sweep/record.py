"""The limits across a family of models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

lazy from matplotlib.figure import Figure

from sheltie.atomic import PathLike
from sheltie.display.style import render
from sheltie.errors import InputError
from sheltie.results.points.record import PointResults, headline_limits
from sheltie.results.sweep.plots import Series, draw_sweeps


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep(PointResults):
    """Both limits, their ratio and the verdict at each of the `points` of a family of models.

    Its plot has the observed and median limits above their ratios: as curves over one variable,
    and as heat maps over two.
    """

    kind = "sweep"

    def _draw(self) -> Figure:
        return draw_sweeps([Series(which, self, which) for which in headline_limits(self)])


def plot_sweeps(
    sweeps: Mapping[str, Sweep],
    path: PathLike | None = None,
    *,
    which: Literal["median", "observed"] = "median",
    style: str | None = None,
) -> Figure:
    """The limit `which` of several labelled `sweeps` over the same variables, in one figure.

    `path` and `style` are as for `Sweep.plot`.

    >>> def swept(ensemble):
    ...     family = lambda k: scale_systematics(model, k)
    ...     return sweep(family, {"factor": [1, 2]}, Asymptotic(ensemble=ensemble))
    >>> figure = plot_sweeps({name: swept(name) for name in ("frequentist", "hybrid")}, "both.pdf")
    """
    is_mapping = isinstance(sweeps, Mapping)
    if not (is_mapping and sweeps and all(isinstance(s, Sweep) for s in sweeps.values())):
        raise InputError("plot_sweeps takes a label for each sweep, as in {'hybrid': sweep}")
    if len({(sweep.variables, sweep.settings["cl"]) for sweep in sweeps.values()}) > 1:
        raise InputError("sweeps in one plot need the same variables and confidence level")
    for label, sweep in sweeps.items():
        if which not in (known := headline_limits(sweep)):
            raise InputError(f"{label!r} has no {which} limit to plot, only {' and '.join(known)}")
    series = [Series(str(label), sweep, which) for label, sweep in sweeps.items()]
    return render(lambda: draw_sweeps(series), path, style)
