"""The limits of many models at once, as scans and sweeps return them."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from sheltie.atomic import atomic_path
from sheltie.errors import InputError
from sheltie.lists import listed
from sheltie.model.names import suggest
from sheltie.report.points import full_table, short_table
from sheltie.report.table import Table
from sheltie.results.comparison import Comparison, Ratio, Verdict
from sheltie.results.limits import Limit
from sheltie.results.record import Record, plain

TABLE_FORMATS = (".csv", ".json", ".tex")


@dataclass(frozen=True)
class PointResult:
    """One point, with its `result` or else the `error` that stopped it.

    `asymptotic`, `toys`, `ratio` and `verdict` are None where they were not computed.
    """

    name: str
    coordinates: Mapping[str, float]
    result: Comparison | Limit | None = None
    error: str | None = None

    @property
    def asymptotic(self) -> Limit | None:
        """The asymptotic limit."""
        return self.limit("asymptotic")

    @property
    def toys(self) -> Limit | None:
        """The toy limit."""
        return self.limit("toys")

    @property
    def ratio(self) -> Ratio | None:
        """As in `Comparison`."""
        return self.result.ratio if isinstance(self.result, Comparison) else None

    @property
    def verdict(self) -> Verdict | None:
        """As in `Comparison`."""
        return self.result.verdict if isinstance(self.result, Comparison) else None

    def limit(self, method: str) -> Limit | None:
        """The limit from the `method` ``asymptotic`` or ``toys``."""
        if isinstance(self.result, Comparison):
            return self.result.toys if method == "toys" else self.result.asymptotic
        return self.result if self.result and self.result.method == method else None

    def to_dict(self) -> dict[str, Any]:
        """The name and the coordinates, beside the keys of the result or the ``error``."""
        outcome = self.result.to_dict() if self.result else {"error": self.error}
        return {"name": self.name, "coordinates": plain(self.coordinates), **outcome}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        coordinates = {label: float(value) for label, value in content["coordinates"].items()}
        if "error" in content:
            return cls(str(content["name"]), coordinates, error=str(content["error"]))
        kind = Comparison if "ratio" in content else Limit
        return cls(str(content["name"]), coordinates, kind.from_dict(content))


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
        known = {point.name: point for point in self.points}
        if name not in known:
            raise InputError(f"there is no point {name!r}{suggest(str(name), known)}")
        return known[name]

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

    def write_table(self, path: str | os.PathLike[str]) -> None:
        """Save the results as ``.csv``, ``.json`` or ``.tex``, whichever `path` ends in."""
        writers = {"csv": self.to_csv, "json": self.to_json, "tex": self.to_latex}
        text = writers[table_format(path)]()
        with atomic_path(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")

    def to_dict(self) -> dict[str, Any]:
        others = plain({f.name: getattr(self, f.name) for f in fields(self) if f.name != "points"})
        kind = type(self).__name__.lower()
        return {"kind": kind, **others, "points": [point.to_dict() for point in self.points]}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        points = tuple(map(PointResult.from_dict, content["points"]))
        return replace(super().from_dict({**content, "points": ()}), points=points)


def table_format(path: str | os.PathLike[str]) -> str:
    """The format that the suffix of `path` asks for."""
    if (suffix := Path(path).suffix.lower()) not in TABLE_FORMATS:
        raise InputError(f"{path}: a table's name must end in one of {', '.join(TABLE_FORMATS)}")
    return suffix[1:]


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
