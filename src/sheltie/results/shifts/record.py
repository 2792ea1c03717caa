"""Shifts of parameters between nested fits. Observed values are None for a blinded model.

Equation numbers are those of Gratton and Challinor.
"""

from dataclasses import dataclass
from typing import Any

lazy from matplotlib.figure import Figure

from sheltie.display.table import Table
from sheltie.results.record import Record
from sheltie.results.shifts import plots, tables
from sheltie.results.shifts.parts import (
    ChannelShift,
    Direction,
    ExtensionShift,
    Histogram,
    ParameterShift,
    Scatter,
)
from sheltie.results.tails import AsymptoticTail, ToyTail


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

    kind = "leave_one_out"
    channels: tuple[ChannelShift, ...]

    def tables(self) -> list[Table]:
        return [tables.channels_table(self.channels, self.asymptotic, self.toys)]

    def _draw(self) -> Figure:
        return plots.draw_channels(self.channels)


@dataclass(frozen=True, kw_only=True, repr=False)
class Shifts(TailRecord):
    """How the `parameters` move between all the data and a subset, and the `chi2` of that.

    χ² = Δᵀ (C_subset − C_full)⁻¹ Δ, by Eqs. 13 and 14 of Gratton and Challinor.
    Parameters that the subset cannot measure are named in `unmeasured`. `directions` has the
    twenty widest of the `ndof`.
    """

    kind = "shifts"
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
        shown = [
            tables.subset_table(self.parameters, self.settings["dropped"], self.settings["poi"])
        ]
        if self.directions:
            shown.append(tables.directions_table(self.directions, self.parameters, self.ndof))
        if each := self.leave_one_out:
            shown.append(
                tables.channels_table(
                    each.channels, each.asymptotic, each.toys, tables.MOST_CHANNELS
                )
            )
        test = self.chi2, self.ndof, self.asymptotic, self.toys
        return [*shown, tables.chi2_table("All shifts together", *test)]

    def _draw(self) -> Figure:
        return plots.draw_shifts(
            self.parameters, self.scatter, self.chi2, self.ndof, self.histogram
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Wilks(TailRecord):
    """Wilks' statistic `chi2` = −2 ln(L_restricted / L_extended), and how the `parameters` move.

    `quadratic_chi2` is its estimate from the shifts alone (Gratton and Challinor, Eq. 26).
    """

    kind = "wilks"
    parameters: tuple[ExtensionShift, ...]
    chi2: float | None
    quadratic_chi2: float | None
    ndof: int
    histogram: Histogram | None
    scatter: Scatter

    def tables(self) -> list[Table]:
        test = self.chi2, self.ndof, self.asymptotic, self.toys
        return [
            tables.extension_table(self.parameters, self.settings["restrict"]),
            tables.chi2_table("Wilks' test", *test, self.quadratic_chi2),
        ]

    def _draw(self) -> Figure:
        return plots.draw_shifts(
            self.parameters, self.scatter, self.chi2, self.ndof, self.histogram
        )
