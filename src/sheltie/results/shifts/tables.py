"""Tables of parameter shifts."""

from collections.abc import Mapping, Sequence

from sheltie.display.table import Cell, Measured, Table, number
from sheltie.display.text import signed
from sheltie.lists import listed
from sheltie.results.shifts.parts import ChannelShift, Direction, ExtensionShift, ParameterShift
from sheltie.results.tails import AsymptoticTail, ToyTail

MOST_PARAMETERS, MOST_DIRECTIONS, MOST_CHANNELS = 15, 6, 10  # so that all fits on a screen
NARROW = 0.05  # of the widest shift; below it, shift / σ says more about non-linearity than noise
NO_WIDTH = 1e-4  # of a parameter's error; a narrower shift is the fits' tolerance
TENSION = 0.05  # the usual level below which a p-value is remarked on


def subset_table(parameters: Sequence[ParameterShift], dropped: Sequence[str], poi: str) -> Table:
    """The parameters in the fits to all the data and to a subset."""
    fits = [
        (_measured(p.full, p.full_error), _measured(p.subset, p.subset_error)) for p in parameters
    ]
    title, errors = f"Shifts without {listed(dropped)}", [p.subset_error for p in parameters]
    return _parameters_table(title, ["full", "subset"], fits, parameters, errors, [poi])


def extension_table(parameters: Sequence[ExtensionShift], restrict: Mapping[str, float]) -> Table:
    """The parameters in the fits of the restricted and the extended model."""
    held = listed([f"{name} = {value:g}" for name, value in restrict.items()])
    return _parameters_table(
        f"Shifts from the restricted model, {held}",
        ["restricted", "extended"],
        [(p.restricted, _measured(p.extended, p.extended_error)) for p in parameters],
        parameters,
        [p.extended_error for p in parameters],
        list(restrict),
    )


def channels_table(
    channels: Sequence[ChannelShift],
    asymptotic: AsymptoticTail | None,
    toys: ToyTail | None,
    most: int | None = None,
) -> Table:
    """Each channel's test, and what the smallest p-value means among so many."""
    shown, has_toys = channels[:most], toys is not None
    header = ["without", "χ²", "ndof", "asymptotic p", *["toy p"] * has_toys]
    rows = [[c.name, c.chi2, c.ndof, c.asymptotic.p, *[_toy_p(c.toys)] * has_toys] for c in shown]
    if any(channel.caution for channel in shown):
        header.append("caution")
        rows = [[*row, channel.caution or ""] for row, channel in zip(rows, shown, strict=True)]
    chances = [f"at most {asymptotic.p:.2g} asymptotically"] if asymptotic else []
    chances += [f"{_toy_p(toys)} by toys"] * has_toys
    footer = [f"{n} more have larger p-values." for n in [len(channels) - len(shown)] if n]
    footer.append(
        f"Each p-value is for a channel chosen beforehand. The chance that any of the "
        f"{len(channels)} is as discrepant as '{shown[0].name}' is {' and '.join(chances)}."
    )
    title = f"Leaving out one channel at a time{_toy_details(toys)}"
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
    has_toys, narrow = parameters[0].toy_sigma is not None, max(NARROW * max(widths), NO_WIDTH)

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


def directions_table(
    directions: Sequence[Direction], parameters: Sequence[ParameterShift], ndof: int
) -> Table:
    rows: list[list[Cell]] = []
    for k, direction in enumerate(directions[:MOST_DIRECTIONS]):
        entries = list(zip(direction.vector, parameters, strict=True))
        entries.sort(key=lambda entry: -abs(entry[0]) / entry[1].subset_error)
        leading = ", ".join(f"{p.name} {step:+.2g}" for step, p in entries[:3])
        pull = None if direction.pull is None else signed(direction.pull)
        rows.append([k + 1, direction.width, pull, leading])
    title = "The most likely directions of shift"
    title += f" ({len(rows)} of {ndof})" if ndof > len(rows) else ""
    return Table(title, ["direction", "width", "pull", "a shift of 1σ moves"], rows)


def chi2_table(
    title: str,
    chi2: float | None,
    ndof: int,
    asymptotic: AsymptoticTail | None,
    toys: ToyTail | None,
    quadratic: float | None = None,
) -> Table:
    footer = [] if quadratic is None else [f"The shifts alone give χ² = {number(quadratic)}."]
    header: list[str] = ["χ²", "ndof"]
    row: list[Cell] = [chi2, ndof]
    if asymptotic:
        header, row = [*header, "asymptotic p"], [*row, asymptotic.p]
    if toys:
        header, row = [*header, "toy p"], [*row, _toy_p(toys)]
    best = toys or asymptotic
    if best and best.p is not None and ndof:
        verdict = (
            "within what noise gives" if best.p >= TENSION else "more than noise usually gives"
        )
        footer = [*footer, f"At the {TENSION:.0%} level, this is {verdict}."]
    return Table(title + _toy_details(toys), header, [row], footer)


def _toy_details(toys: ToyTail | None) -> str:
    return f" ({toys.n_toys:,} toys, seed {toys.seed})" if toys else ""


def _toy_p(tail: ToyTail | None) -> Cell:
    if tail is None or tail.p_error is None:
        return None
    return _measured(tail.p, tail.p_error) if tail.p else f"below {tail.bound:.2g}"


def _measured(value: float | None, error: float) -> Cell:
    return None if value is None else Measured(value, error)
