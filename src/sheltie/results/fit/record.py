"""The best fit to the data, with its diagnostics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

lazy from matplotlib.figure import Figure

from sheltie.atomic import PathLike
from sheltie.display.style import render
from sheltie.display.table import Table
from sheltie.errors import InputError
from sheltie.model.names import look_up
from sheltie.results.fit import plots, tables
from sheltie.results.fit.parts import (
    ChannelYields,
    Covariance,
    FittedParameter,
    GoodnessOfFit,
    Impact,
    ProfileScan,
)
from sheltie.results.fit.stack_plot import draw_stacks
from sheltie.results.record import Record

PLOTS = ("postfit", "prefit", "pulls", "correlations", "impacts", "scan")
MOST_SCAN_POINTS = 10_000  # each is a fit, and no plot resolves more


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Record):
    """The best fit and its diagnostics. ``fit["mu"]`` is the parameter of that name.

    `impacts` are ranked from the largest. Without a signal or with μ held there are none, and no
    `scan`. A `blinded` fit is one to Asimov data, and has no `goodness_of_fit`.
    """

    kind = "fit"
    poi: str | None
    blinded: bool
    parameters: tuple[FittedParameter, ...]
    goodness_of_fit: GoodnessOfFit | None
    scan: ProfileScan | None
    impacts: tuple[Impact, ...]
    channels: tuple[ChannelYields, ...]
    covariance: Covariance

    def __getitem__(self, name: str) -> FittedParameter:
        return look_up(name, {p.name: p for p in self.parameters}, "parameter")

    @property
    def values(self) -> dict[str, float]:
        """The best-fit value of each parameter."""
        return {parameter.name: parameter.value for parameter in self.parameters}

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        if self.goodness_of_fit and not self.goodness_of_fit.toys:
            del content["goodness_of_fit"]["toys"]
        return content

    def tables(self) -> list[Table]:
        shown = [
            tables.parameter_table(self.parameters, self.poi, is_asimov=self.blinded),
            tables.yield_table(self.channels, with_samples=False, is_asimov=self.blinded),
        ]
        if self.impacts:
            shown.append(tables.impact_table(self.impacts, self.poi))
        if self.goodness_of_fit:
            shown.append(tables.goodness_table(self.goodness_of_fit))
        return shown

    def yield_table(self) -> Table:
        """Each sample's yield in each channel, before and after the fit."""
        return tables.yield_table(self.channels, with_samples=True, is_asimov=self.blinded)

    def plot(
        self,
        path: PathLike | None = None,
        *,
        style: str | None = None,
        kind: str = "postfit",
        channels: str | Sequence[str] | None = None,
    ) -> Figure:
        """One `kind` of plot as a Matplotlib figure, which is also saved if a `path` is given.

        ``postfit`` and ``prefit`` set the data against the model, in all or some `channels`. The
        others are ``pulls``, ``correlations``, ``impacts`` and ``scan``.
        """
        known = {channel.name: channel for channel in self.channels}
        names = [channels] if isinstance(channels, str) else list(channels or known)
        chosen = [look_up(name, known, "channel") for name in names]
        if kind not in PLOTS:
            raise InputError(f"the kind of plot is {kind!r}, not one of {', '.join(PLOTS)}")
        if kind not in (drawings := drawings_of(self, chosen)):
            raise InputError(f"this fit has no {kind} to plot")
        return render(drawings[kind], path, style)


def drawings_of(fit: Fit, channels: Sequence[ChannelYields]) -> dict[str, Callable[[], Figure]]:
    """How to draw each of the `PLOTS` for which `fit` has something to show."""
    stacks = partial(draw_stacks, channels, is_asimov=fit.blinded)
    drawings: dict[str, Callable[[], Figure]] = {
        "postfit": partial(stacks, is_fitted=True),
        "prefit": partial(stacks, is_fitted=False),
    }
    if any(parameter.pull is not None for parameter in fit.parameters):
        drawings["pulls"] = partial(plots.draw_pulls, fit.parameters)
    if fit.covariance.names:
        drawings["correlations"] = partial(plots.draw_correlations, fit.covariance, fit.poi)
    if fit.poi and fit.impacts:
        drawings["impacts"] = partial(plots.draw_impacts, fit.impacts, fit.parameters, fit.poi)
    if fit.poi and fit.scan:
        drawings["scan"] = partial(plots.draw_scan, fit.scan, fit[fit.poi], is_asimov=fit.blinded)
    return drawings
