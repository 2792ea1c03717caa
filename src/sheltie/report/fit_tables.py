"""A fit as tables."""

import math
from typing import TYPE_CHECKING

from sheltie.report.table import Cell, Formatted, Measured, Table
from sheltie.report.text import signed

if TYPE_CHECKING:
    from sheltie.results.fits import Fit, FittedParameter, GoodnessOfFit, Yields

MOST_PER_BIN = 20  # of more per-bin parameters, only the most pulled are listed
MOST_IMPACTS = 10


def fit_tables(fit: Fit) -> list[Table]:
    """The parameters, the channels' yields, the largest impacts and the goodness of fit."""
    tables = [_parameter_table(fit), yield_table(fit, with_samples=False)]
    if fit.impacts:
        tables.append(_impact_table(fit))
    if fit.goodness_of_fit:
        tables.append(_goodness_table(fit.goodness_of_fit))
    return tables


def yield_table(fit: Fit, *, with_samples: bool) -> Table:
    """Yields summed over each channel's bins, before and after the fit."""

    def summed(yields: Yields) -> Measured:
        return Measured(yields.sum, yields.sum_error)

    rows: list[list[Cell]] = []
    for channel in fit.channels:
        before, after = channel.prefit, channel.postfit
        if with_samples:
            rows += [
                [channel.name, name, summed(before.samples[name]), summed(yields), ""]
                for name, yields in after.samples.items()
            ]
        label = [channel.name, "total"] if with_samples else [channel.name]
        data = sum(channel.data)
        count = int(data) if float(data).is_integer() else data
        rows.append([*label, summed(before.total), summed(after.total), count])
    header = ["channel", *["sample"] * with_samples, "before the fit", "after the fit"]
    return Table("Yields", [*header, "Asimov data" if fit.blinded else "data"], rows)


def _parameter_table(fit: Fit) -> Table:
    per_bin = sorted(
        (p for p in fit.parameters if p.is_per_bin),
        key=lambda p: (p.status == "fixed", p.pull is not None, -abs(p.pull or 0)),
    )
    hidden = {p.name for p in per_bin[MOST_PER_BIN:]}
    shown = sorted(
        (p for p in fit.parameters if p.name not in hidden),
        key=lambda p: (p.name != fit.poi, p.status == "fixed", p.is_per_bin, p.pull is not None),
    )
    rows: list[list[Cell]] = [
        [
            p.name,
            Measured(p.value, p.error) if p.error else p.value,
            *_sides(p),
            "" if p.pull is None else signed(p.pull),
            "" if p.constraint is None else Formatted(p.constraint, ".2f"),
            "" if p.status == "fitted" else p.status,
        ]
        for p in shown
    ]
    return Table(
        "Best fit to the Asimov data" if fit.blinded else "Best fit",
        ["parameter", "value", "interval down", "interval up", "pull", "constraint", "status"],
        rows,
        [f"{len(hidden):,} more per-bin parameters are in the JSON form."] if hidden else [],
    )


def _sides(parameter: FittedParameter) -> list[Cell]:
    """The interval's ends, measured from the value."""
    if parameter.interval is None:
        return ["", ""]
    ends = ((parameter.interval.lower, -math.inf), (parameter.interval.upper, math.inf))
    return [no_end if end is None else end - parameter.value for end, no_end in ends]


def _impact_table(fit: Fit) -> Table:
    largest = max(map(abs, fit.impacts[0].postfit))

    def cells(changes: tuple[float, float] | None) -> list[Cell]:
        # What is left of a zero impact is the fits' tolerance.
        return [0 if abs(c) < 1e-4 * largest else c for c in changes] if changes else ["", ""]

    shown = fit.impacts[:MOST_IMPACTS]
    which = f"The {len(shown)} largest of {len(fit.impacts):,} impacts"
    return Table(
        f"{which if len(fit.impacts) > len(shown) else 'Impacts'} on {fit.poi}",
        ["parameter", "postfit down", "postfit up", "prefit down", "prefit up"],
        [[impact.name, *cells(impact.postfit), *cells(impact.prefit)] for impact in shown],
    )


def _goodness_table(goodness: GoodnessOfFit) -> Table:
    rows: list[list[Cell]] = [["χ² law", goodness.asymptotic.p]]
    if toys := goodness.toys:
        rows.append([f"{toys.n_toys:,} toys, seed {toys.seed}", Measured(toys.p, toys.p_error)])
    freedom = f"{goodness.ndof:,} degree{'s' * (goodness.ndof != 1)} of freedom"
    return Table(
        f"Goodness of fit: deviance {goodness.statistic:.2f} for {freedom}", ["", "p-value"], rows
    )
