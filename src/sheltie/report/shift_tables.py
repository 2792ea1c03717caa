"""Tables of parameter shifts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sheltie.lists import listed
from sheltie.report.table import Cell, Measured, Table, number
from sheltie.report.text import signed

if TYPE_CHECKING:
    from sheltie.results.shifts import (
        ExtensionShift,
        LeaveOneOut,
        ParameterShift,
        Shifts,
        TailRecord,
        Wilks,
    )
    from sheltie.results.tails import ToyTail

MOST_PARAMETERS, MOST_DIRECTIONS, MOST_CHANNELS = 15, 6, 10
NARROW = 0.05  # of the widest shift; below it, shift / σ says more about non-linearity than noise
TENSION = 0.05


def shifts_tables(result: Shifts) -> list[Table]:
    """The parameters, the directions, each channel, and last the test."""
    parameters = result.parameters
    table = _parameters_table(
        f"Shifts without {listed(result.settings['dropped'])}",
        ["full", "subset"],
        [
            (_measured(p.full, p.full_error), _measured(p.subset, p.subset_error))
            for p in parameters
        ],
        parameters,
        [p.subset_error for p in parameters],
        [result.settings["poi"]],
    )
    directions = [_directions_table(result)] if result.directions else []
    channels = [channels_table(result.leave_one_out, MOST_CHANNELS)] if result.leave_one_out else []
    return [table, *directions, *channels, _test_table("All shifts together", result, [])]


def wilks_tables(result: Wilks) -> list[Table]:
    """The parameters, and the test."""
    parameters, restrict = result.parameters, result.settings["restrict"]
    held = listed([f"{name} = {value:g}" for name, value in restrict.items()])
    table = _parameters_table(
        f"Shifts from the restricted model, {held}",
        ["restricted", "extended"],
        [(p.restricted, _measured(p.extended, p.extended_error)) for p in parameters],
        parameters,
        [p.extended_error for p in parameters],
        list(restrict),
    )
    quadratic = result.quadratic_chi2
    footer = [] if quadratic is None else [f"The shifts alone give χ² = {number(quadratic)}."]
    return [table, _test_table("Wilks' test", result, footer)]


def channels_table(result: LeaveOneOut, most: int | None = None) -> Table:
    """Each channel's test, and what the smallest p-value means among so many."""
    shown, has_toys = result.channels[:most], result.toys is not None
    header = ["without", "χ²", "ndof", "asymptotic p", *["toy p"] * has_toys]
    rows = [[c.name, c.chi2, c.ndof, c.asymptotic.p, *[_toy_p(c.toys)] * has_toys] for c in shown]
    if any(channel.caution for channel in shown):
        header.append("caution")
        rows = [[*row, channel.caution or ""] for row, channel in zip(rows, shown, strict=True)]
    chances = [f"at most {result.asymptotic.p:.2g} asymptotically"] if result.asymptotic else []
    chances += [f"{_toy_p(result.toys)} by toys"] * has_toys
    footer = [f"{n} more have larger p-values." for n in [len(result.channels) - len(shown)] if n]
    footer.append(
        f"Each p-value is for a channel chosen beforehand. The chance that any of the "
        f"{len(result.channels)} is as discrepant as '{shown[0].name}' is {' and '.join(chances)}."
    )
    title = f"Leaving out one channel at a time{_toy_details(result)}"
    return Table(title, header, rows, footer)


def _parameters_table(
    title: str,
    fit_names: list[str],
    fits: Sequence[tuple[Cell, Cell]],
    parameters: Sequence[ParameterShift | ExtensionShift],
    errors: list[float],
    first: list[str],
) -> Table:
    """Those named `first`, then the parameters that move most for their `errors`."""
    widths = [p.sigma / error for p, error in zip(parameters, errors, strict=True)]
    has_toys, narrow = parameters[0].toy_sigma is not None, max(NARROW * max(widths), 1e-4)

    def importance(k: int) -> tuple[bool, float]:
        p = parameters[k]
        return p.name in first, widths[k] if p.shift is None else abs(p.shift) / errors[k]

    rows = []
    for k in sorted(range(len(parameters)), key=importance, reverse=True)[:MOST_PARAMETERS]:
        p = parameters[k]
        pull = None if p.shift is None or widths[k] < narrow else signed(p.shift / p.sigma)
        rows.append([p.name, *fits[k], p.shift, p.sigma, *[p.toy_sigma] * has_toys, pull])
    header = ["parameter", *fit_names, "shift", "σ", *["σ in toys"] * has_toys, "shift / σ"]
    n_more = len(parameters) - len(rows)
    footer = [f"{n_more} more move less for their errors; the JSON has all."] if n_more else []
    return Table(title, header, rows, footer)


def _directions_table(result: Shifts) -> Table:
    rows: list[list[Cell]] = []
    for k, direction in enumerate(result.directions[:MOST_DIRECTIONS]):
        entries = list(zip(direction.vector, result.parameters, strict=True))
        entries.sort(key=lambda entry: -abs(entry[0]) / entry[1].subset_error)
        leading = ", ".join(f"{p.name} {step:+.2g}" for step, p in entries[:3])
        pull = None if direction.pull is None else signed(direction.pull)
        rows.append([k + 1, direction.width, pull, leading])
    title = "The most likely directions of shift"
    title += f" ({len(rows)} of {result.ndof})" if result.ndof > len(rows) else ""
    return Table(title, ["direction", "width", "pull", "a shift of 1σ moves"], rows)


def _test_table(title: str, result: Shifts | Wilks, footer: list[str]) -> Table:
    header: list[str] = ["χ²", "ndof"]
    row: list[Cell] = [result.chi2, result.ndof]
    if result.asymptotic:
        header, row = [*header, "asymptotic p"], [*row, result.asymptotic.p]
    if result.toys:
        header, row = [*header, "toy p"], [*row, _toy_p(result.toys)]
    best = result.toys or result.asymptotic
    if best and best.p is not None and result.ndof:
        verdict = (
            "within what noise gives" if best.p >= TENSION else "more than noise usually gives"
        )
        footer = [*footer, f"At the {TENSION:.0%} level, this is {verdict}."]
    return Table(title + _toy_details(result), header, [row], footer)


def _toy_details(result: TailRecord) -> str:
    return f" ({result.toys.n_toys:,} toys, seed {result.toys.seed})" if result.toys else ""


def _toy_p(tail: ToyTail | None) -> Cell:
    if tail is None or tail.p_error is None:
        return None
    return _measured(tail.p, tail.p_error) if tail.p else f"below {min(3 / tail.n_toys, 1):.2g}"


def _measured(value: float | None, error: float) -> Cell:
    return None if value is None else Measured(value, error)
