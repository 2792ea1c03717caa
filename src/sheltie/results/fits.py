"""The best fit to the data, with its diagnostics."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from sheltie.errors import InputError
from sheltie.model.names import suggest
from sheltie.report.fit_plots import draw_fit
from sheltie.report.fit_tables import fit_tables, yield_table
from sheltie.report.style import render
from sheltie.report.table import Table
from sheltie.results.record import Record
from sheltie.results.tails import AsymptoticTail, ToyTail

type Matrix = tuple[tuple[float, ...], ...]
MOST_SCAN_POINTS = 10_000


@dataclass(frozen=True)
class Interval:
    """Where the profiled −2 ln λ stays below a level.

    An end that `is_cut` lies on the parameter's bound, or is None if there is no bound.
    """

    lower: float | None
    upper: float | None
    is_cut: tuple[bool, bool] = (False, False)


@dataclass(frozen=True)
class FittedParameter:
    """One parameter after the fit.

    `error` comes from the curvature and `expected_error` from the expected information. The
    `interval` is where −2 ln λ < 1. With a constraint θ₀ ± σ₀, `pull` is (value − θ₀)/σ₀ and
    `constraint` is error/σ₀. A fixed parameter has an error of 0. One that is on a bound or is
    undetermined has no curvature, and its `error` is the longer side of its interval.
    """

    name: str
    value: float
    error: float | None
    expected_error: float | None
    interval: Interval | None
    pull: float | None
    constraint: float | None
    status: Literal["fitted", "fixed", "on bound", "undetermined"]
    is_per_bin: bool


@dataclass(frozen=True)
class Covariance:
    """The covariance of the parameters `names`: from the `curvature`, and the `information`."""

    names: tuple[str, ...]
    curvature: Matrix
    information: Matrix

    @property
    def correlation(self) -> NDArray[np.float64]:
        """The correlation matrix, from the curvature."""
        matrix = np.reshape(self.curvature, (len(self.names),) * 2)
        errors = np.sqrt(matrix.diagonal())
        return matrix / errors / errors[:, None]


@dataclass(frozen=True)
class ProfileScan:
    """The `statistic` −2 ln λ at each `mu`, and the interval in which it is below 4."""

    mu: tuple[float, ...]
    statistic: tuple[float, ...]
    two_sigma: Interval


@dataclass(frozen=True)
class Impact:
    """The change of μ̂ when a parameter is held below and above its fitted value.

    The step is its error for `postfit`, and the width of its constraint, if any, for `prefit`.
    """

    name: str
    postfit: tuple[float, float]
    prefit: tuple[float, float] | None


@dataclass(frozen=True)
class Yields:
    """The `values` in a channel's bins and their `sum`, each with its error."""

    values: tuple[float, ...]
    errors: tuple[float, ...]
    sum: float
    sum_error: float


@dataclass(frozen=True)
class Prediction:
    """The yields of a channel's `samples`, and their `total` before the floor at zero."""

    samples: Mapping[str, Yields]
    total: Yields


@dataclass(frozen=True)
class ChannelYields:
    """A channel's data and predictions. `signals` names the samples that μ scales."""

    name: str
    edges: tuple[float, ...] | None
    data: tuple[float, ...]
    dropped: tuple[int, ...]
    signals: tuple[str, ...]
    prefit: Prediction
    postfit: Prediction


@dataclass(frozen=True)
class GoodnessOfFit:
    """The deviance at the best fit, its degrees of freedom, and its p-values."""

    statistic: float
    ndof: int
    asymptotic: AsymptoticTail
    toys: ToyTail | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Record):
    """The best fit and its diagnostics. ``fit["mu"]`` is the parameter of that name.

    `impacts` are ranked from the largest. Without a signal or with μ held there are none, and no
    `scan`. A `blinded` fit is one to Asimov data, and has no `goodness_of_fit`.
    """

    poi: str | None
    blinded: bool
    parameters: tuple[FittedParameter, ...]
    goodness_of_fit: GoodnessOfFit | None
    scan: ProfileScan | None
    impacts: tuple[Impact, ...]
    channels: tuple[ChannelYields, ...]
    covariance: Covariance

    def __getitem__(self, name: str) -> FittedParameter:
        for parameter in self.parameters:
            if parameter.name == name:
                return parameter
        raise InputError(f"there is no parameter {name!r}{suggest(str(name), self.values)}")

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
        return fit_tables(self)

    def yield_table(self) -> Table:
        """Each sample's yield in each channel, before and after the fit."""
        return yield_table(self, with_samples=True)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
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
        for name in names:
            if name not in known:
                raise InputError(f"there is no channel '{name}'{suggest(name, known)}")
        return render(lambda: draw_fit(self, kind, [known[name] for name in names]), path, style)
