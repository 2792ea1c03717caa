"""Shifts of parameters between nested fits. Observed values are None for a blinded model.

Equation numbers are those of Gratton and Challinor.
"""

from dataclasses import dataclass
from typing import Any

lazy from matplotlib.figure import Figure

from sheltie.report import shift_plots, shift_tables
from sheltie.report.table import Table
from sheltie.results.record import Record
from sheltie.results.tails import AsymptoticTail, ToyTail


@dataclass(frozen=True)
class Histogram:
    """The fraction of toys whose χ² lies in each bin between `edges`."""

    edges: tuple[float, ...]
    fractions: tuple[float, ...]


@dataclass(frozen=True)
class Scatter:
    """For a few parameters, the expected `covariance` of their shifts, and some toys' `shifts`."""

    names: tuple[str, ...]
    covariance: tuple[tuple[float, ...], ...]
    shifts: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class ParameterShift:
    """`shift` = `subset` − `full`, with its width `sigma` from Eq. 13.

    `toy_sigma` is half the range of the central 68% of the toys' shifts.
    """

    name: str
    full: float | None
    subset: float | None
    shift: float | None
    sigma: float
    full_error: float
    subset_error: float
    toy_sigma: float | None


@dataclass(frozen=True)
class ExtensionShift:
    """`shift` = `extended` − `restricted`, with its width `sigma` from Eq. 29."""

    name: str
    extended: float | None
    restricted: float | None
    shift: float | None
    sigma: float
    extended_error: float
    toy_sigma: float | None


@dataclass(frozen=True)
class Direction:
    """One independent way for the parameters to shift.

    `vector` is a shift of one standard deviation, with an entry for each listed parameter, and
    `width` is its size over the subset's error. The data have moved by `pull` times `vector`.
    """

    width: float
    pull: float | None
    vector: tuple[float, ...]


@dataclass(frozen=True)
class ChannelShift:
    """The test of the shift when only the channel `name` is dropped, and any `caution` on it."""

    name: str
    chi2: float
    ndof: int
    asymptotic: AsymptoticTail
    toys: ToyTail | None
    caution: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class TailRecord(Record):
    """A result with a p-value by either method or both. One that was not run is absent in JSON."""

    asymptotic: AsymptoticTail | None = None
    toys: ToyTail | None = None

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        absent = [key for key in ("asymptotic", "toys") if content[key] is None]
        return {key: value for key, value in content.items() if key not in absent}


@dataclass(frozen=True, kw_only=True, repr=False)
class LeaveOneOut(TailRecord):
    """The `channels`, the most discrepant first, and the p-value of finding one as discrepant."""

    channels: tuple[ChannelShift, ...]

    def tables(self) -> list[Table]:
        return [shift_tables.channels_table(self)]

    def _draw(self) -> Figure:
        return shift_plots.draw_channels(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Shifts(TailRecord):
    """How the `parameters` move between all the data and a subset, and the `chi2` of that.

    χ² = Δᵀ (C_subset − C_full)⁻¹ Δ, by Eqs. 13 and 14 of Gratton and Challinor.
    Parameters that the subset cannot measure are named in `unmeasured`. `directions` has the
    twenty widest of the `ndof`.
    """

    parameters: tuple[ParameterShift, ...]
    unmeasured: tuple[str, ...]
    directions: tuple[Direction, ...]
    chi2: float | None
    ndof: int
    histogram: Histogram | None
    scatter: Scatter
    leave_one_out: LeaveOneOut | None

    @property
    def all_notes(self) -> tuple[str, ...]:
        """The notes, and any others of the leave-one-out."""
        others = self.leave_one_out.notes if self.leave_one_out else ()
        return (*self.notes, *(f"Leave-one-out: {n}" for n in others if n not in self.notes))

    def tables(self) -> list[Table]:
        return shift_tables.shifts_tables(self)

    def _draw(self) -> Figure:
        return shift_plots.draw_shifts(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Wilks(TailRecord):
    """Wilks' statistic `chi2` = −2 ln(L_restricted / L_extended), and how the `parameters` move.

    `quadratic_chi2` is its estimate from the shifts alone (Gratton and Challinor, Eq. 26).
    """

    parameters: tuple[ExtensionShift, ...]
    chi2: float | None
    quadratic_chi2: float | None
    ndof: int
    histogram: Histogram | None
    scatter: Scatter

    def tables(self) -> list[Table]:
        return shift_tables.wilks_tables(self)

    def _draw(self) -> Figure:
        return shift_plots.draw_shifts(self)
