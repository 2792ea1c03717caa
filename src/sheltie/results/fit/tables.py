"""A fit as tables."""

import math
from collections.abc import Sequence

from sheltie.display.table import Cell, Formatted, Measured, Table
from sheltie.display.text import signed
from sheltie.results.fit.parts import ChannelYields, FittedParameter, GoodnessOfFit, Impact, Yields

MOST_PER_BIN = 20  # of more per-bin parameters, only the most pulled are listed
MOST_IMPACTS = 10  # the JSON has all
NO_IMPACT = 1e-4  # of the largest; the fits' tolerance leaves so much of an impact of zero


def yield_table(channels: Sequence[ChannelYields], *, with_samples: bool, is_asimov: bool) -> Table:
    """Yields summed over each channel's bins, before and after the fit."""

    def summed(yields: Yields) -> Measured:
        return Measured(yields.sum, yields.sum_error)

    rows: list[list[Cell]] = []
    for channel in channels:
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
    return Table("Yields", [*header, "Asimov data" if is_asimov else "data"], rows)


def parameter_table(
    parameters: Sequence[FittedParameter], poi: str | None, *, is_asimov: bool
) -> Table:
    per_bin = sorted(
        (p for p in parameters if p.is_per_bin),
        key=lambda p: (p.status == "fixed", p.pull is not None, -abs(p.pull or 0)),
    )
    hidden = {p.name for p in per_bin[MOST_PER_BIN:]}
    shown = sorted(
        (p for p in parameters if p.name not in hidden),
        key=lambda p: (p.name != poi, p.status == "fixed", p.is_per_bin, p.pull is not None),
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
        "Best fit to the Asimov data" if is_asimov else "Best fit",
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


def impact_table(impacts: Sequence[Impact], poi: str | None) -> Table:
    largest = max(map(abs, impacts[0].postfit))

    def cells(changes: tuple[float, float] | None) -> list[Cell]:
        return [0 if abs(c) < NO_IMPACT * largest else c for c in changes] if changes else ["", ""]

    shown = impacts[:MOST_IMPACTS]
    which = f"The {len(shown)} largest of {len(impacts):,} impacts"
    return Table(
        f"{which if len(impacts) > len(shown) else 'Impacts'} on {poi}",
        ["parameter", "postfit down", "postfit up", "prefit down", "prefit up"],
        [[impact.name, *cells(impact.postfit), *cells(impact.prefit)] for impact in shown],
    )


def goodness_table(goodness: GoodnessOfFit) -> Table:
    rows: list[list[Cell]] = [["χ² law", goodness.asymptotic.p]]
    if toys := goodness.toys:
        rows.append([f"{toys.n_toys:,} toys, seed {toys.seed}", Measured(toys.p, toys.p_error)])
    freedom = f"{goodness.ndof:,} degree{'s' * (goodness.ndof != 1)} of freedom"
    return Table(
        f"Goodness of fit: deviance {goodness.statistic:.2f} for {freedom}", ["", "p-value"], rows
    )
