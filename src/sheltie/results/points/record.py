"""The limits of many models at once, as scans and sweeps return them."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from sheltie.atomic import PathLike, format_of, write_text
from sheltie.display.table import Cell, Formatted, StandIn, Table, limit_cell
from sheltie.display.text import NO_NUMBER
from sheltie.lists import listed
from sheltie.model.names import look_up
from sheltie.results.points.entry import EXPECTED, PointResult, measured
from sheltie.results.record import Record, plain

TABLE_FORMATS = (".csv", ".json", ".tex")


@dataclass(frozen=True, kw_only=True, repr=False)
class PointResults(Record):
    """The results of several `points`, in the order given. Their seeds all derive from `seed`."""

    points: tuple[PointResult, ...]
    seed: int | None = None

    @classmethod
    def of(
        cls, points: Sequence[PointResult], settings: Mapping[str, Any], seed: int | None
    ) -> Self:
        digests = sorted(point.result.digest for point in points if point.result)
        return cls(
            digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
            settings=settings,
            notes=_notes(points),
            points=tuple(points),
            seed=seed,
        )

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[PointResult]:
        return iter(self.points)

    def __getitem__(self, name: str) -> PointResult:
        """The point called `name`."""
        return look_up(name, {point.name: point for point in self.points}, "point")

    @property
    def failed(self) -> tuple[PointResult, ...]:
        """The points that have an error in place of a result."""
        return tuple(point for point in self.points if point.result is None)

    @property
    def variables(self) -> tuple[str, ...]:
        """The labels of the coordinates."""
        return tuple(dict.fromkeys(label for point in self.points for label in point.coordinates))

    @property
    def methods(self) -> tuple[str, ...]:
        """Those of ``toys`` and ``asymptotic`` that were asked for."""
        method = self.settings["method"]
        return ("toys", "asymptotic") if method == "both" else (method,)

    def tables(self) -> list[Table]:
        return [short_table(self)]

    def to_csv(self) -> str:
        """One row for each point, with every limit, ratio and error in full precision."""
        return full_table(self).csv()

    def to_latex(self) -> str:
        """The printed table as a LaTeX ``tabular``."""
        return self.tables()[0].latex()

    def write_table(self, path: PathLike) -> None:
        """Save the results as ``.csv``, ``.json`` or ``.tex``, whichever `path` ends in."""
        writers = {"csv": self.to_csv, "json": self.to_json, "tex": self.to_latex}
        write_text(path, writers[format_of(path, TABLE_FORMATS, "table")]())

    def to_dict(self) -> dict[str, Any]:
        others = plain({f.name: getattr(self, f.name) for f in fields(self) if f.name != "points"})
        return {"kind": self.kind, **others, "points": [point.to_dict() for point in self.points]}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        points = tuple(map(PointResult.from_dict, content["points"]))
        return replace(super().from_dict({**content, "points": ()}), points=points)


def _notes(points: Sequence[PointResult]) -> tuple[str, ...]:
    """Each error and each distinct note once, with the points that it concerns."""
    concerned: dict[str, list[str]] = {}
    for point in points:
        for note in point.result.all_notes if point.result else [f"No result: {point.error}"]:
            concerned.setdefault(note, []).append(point.name)
    n_results = sum(point.result is not None for point in points)
    return tuple(
        note
        if len(names) == n_results > 1 and not note.startswith("No result")
        else f"{listed(names)}: {note}"
        for note, names in concerned.items()
    )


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
    counts = ["n_toys", "n_failed", "seed", "n_drawn"] if "toys" in results.methods else []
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
