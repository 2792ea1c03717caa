"""Tables of the limits of many points."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from sheltie.report.table import Cell, Formatted, Measured, StandIn, Table, limit_cell
from sheltie.report.text import NO_NUMBER

if TYPE_CHECKING:
    from sheltie.results.points import PointResult, PointResults

# Where each limit stands among the expected ones.
EXPECTED = frozendict(minus2=0, minus1=1, median=2, plus1=3, plus2=4)


def measured(source: Any, which: str) -> Measured:
    """The ``observed`` value or one of the `EXPECTED` ones, of a limit or a ratio or None."""
    if source is None:
        return Measured(None, None)
    if which == "observed":
        return Measured(source.observed, source.observed_error)
    k = EXPECTED[which]
    return Measured(source.expected[k], source.expected_error and source.expected_error[k])


def headline_limits(results: PointResults) -> list[str]:
    """``observed``, unless the points are blinded, and ``median``."""
    limits = (point.limit(results.methods[0]) for point in results.points)
    is_open = any(limit and limit.observed is not None for limit in limits)
    return ["observed", "median"] if is_open else ["median"]


def short_table(results: PointResults) -> Table:
    """The observed and median limits, for reading."""
    variables, sources, shown = results.variables, _sources(results), headline_limits(results)
    places = {tuple(map(point.coordinates.get, variables)) for point in results.points}
    is_named = len(places) < len(results.points) or any(None in p or not p for p in places)
    header = [*["point"] * is_named, *variables]
    for which in shown:
        header += [f"{which}: {sources[0]}", *sources[1:]]
    has_verdict = "ratio" in sources or bool(results.failed)

    def row(point: PointResult) -> list[Cell]:
        where = point.coordinates
        place: list[Cell] = [Formatted(where[v], ".10g") if v in where else "" for v in variables]
        numbers = [_cell(point, source, which) for which in shown for source in sources]
        verdict = (point.verdict or "") if point.result else "no result"
        return [*[point.name] * is_named, *place, *numbers, *[verdict] * has_verdict]

    header += ["verdict" if "ratio" in sources else ""] * has_verdict
    return Table(title(results), header, list(map(row, results.points)), _summary(results))


def full_table(results: PointResults) -> Table:
    """All numbers, for other programs."""
    variables = results.variables
    pairs = [(source, which) for source in _sources(results) for which in ("observed", *EXPECTED)]
    counts = ["n_toys", "n_failed", "seed"] if "toys" in results.methods else []
    verdict = ["verdict"] if len(results.methods) > 1 else []
    rows = [
        [
            point.name,
            *map(point.coordinates.get, variables),
            *(_cell(point, *pair) for pair in pairs),
            *(point.verdict for _ in verdict),
            *(getattr(point.toys, name, None) for name in counts),
            point.error,
        ]
        for point in results.points
    ]
    header = ["name", *variables, *map("_".join, pairs), *verdict, *counts, "error"]
    return Table(title(results), header, rows)


def title(results: PointResults) -> str:
    settings = results.settings
    how = [settings["statistic"]]
    if "toys" in results.methods:
        how += [f"{settings['ensemble']} toys", f"seed {results.seed}"]
    else:
        how.append(f"{settings['ensemble']} asymptotics")
    return f"{100 * settings['cl']:g}% CLs upper limits on {poi_of(results)} ({', '.join(how)})"


def poi_of(results: PointResults) -> str:
    """The name of the parameter of interest, if all points agree on it."""
    names = {point.result.settings["poi"] for point in results.points if point.result}
    return names.pop() if len(names) == 1 else "μ"


def _sources(results: PointResults) -> list[str]:
    return [*results.methods, *["ratio"] * (len(results.methods) > 1)]


def _cell(point: PointResult, source: str, which: str) -> Cell:
    cell = measured(getattr(point, source), which)
    if source == "ratio":
        return StandIn(NO_NUMBER, cell) if point.result and cell.value is None else cell
    return limit_cell(cell.value if source == "asymptotic" else cell)


def _summary(results: PointResults) -> list[str]:
    verdicts = Counter(point.verdict for point in results.points if point.verdict)
    if not verdicts:
        return []
    counts = ", ".join(f"{n} {verdict}" for verdict, n in sorted(verdicts.items()))
    advice = "Either can be quoted." if set(verdicts) == {"agree"} else "Quote the toy limits."
    return [f"The ratio is asymptotic / toys. Verdicts: {counts}. {advice}"]
