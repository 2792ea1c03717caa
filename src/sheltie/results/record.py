"""What all results have in common: where they came from, and how they are shown and stored."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from matplotlib.figure import Figure
lazy from pydantic import TypeAdapter

from sheltie.atomic import PathLike
from sheltie.display.style import render
from sheltie.display.table import Cell, Measured, StandIn, Table
from sheltie.display.text import NO_NUMBER
from sheltie.errors import InputError
from sheltie.version import __version__


@dataclass(frozen=True, kw_only=True, repr=False)
class Record:
    """A result, with the model's `digest`, the `settings` used and `notes` for the reader.

    It prints as its `tables` and notes, in a terminal and in a notebook. A subclass is declared
    with ``repr=False`` and defines `kind`, `tables`, and `_draw` if it has a plot.
    """

    kind: ClassVar[str]  # in JSON; it is the name of the verb
    digest: str
    settings: Mapping[str, Any]
    notes: tuple[str, ...] = ()
    version: str = field(default=__version__)

    @property
    def all_notes(self) -> tuple[str, ...]:
        """All that the reader should be told."""
        return self.notes

    def tables(self) -> list[Table]:
        """The result as tables, each with ``text()``, ``html()``, ``csv()`` and ``latex()``."""
        raise NotImplementedError

    def plot(self, path: PathLike | None = None, *, style: str | None = None) -> Figure:
        """The result as a Matplotlib figure, which is also saved if a `path` is given.

        `style` may be that of an experiment: ``ATLAS``, ``CMS``, ``LHCb`` or ``ALICE``.
        """
        return render(self._draw, path, style)

    def _draw(self) -> Figure:
        raise InputError(f"a {type(self).__name__} has no plot")

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables_with_notes())

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self._tables_with_notes())

    def _tables_with_notes(self) -> list[Table]:
        *first, last = self.tables()
        notes = (f"Note: {note}" for note in self.all_notes)
        return [*first, replace(last, footer=[*last.footer, *notes])]

    def to_dict(self) -> dict[str, Any]:
        """The record as plain lists and dicts. None stands for a number that is not finite."""
        return plain({"kind": self.kind, **{f.name: getattr(self, f.name) for f in fields(self)}})

    def to_json(self) -> str:
        """The record as one strict JSON object."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return TypeAdapter(cls).validate_python(content)


@dataclass(frozen=True, kw_only=True, repr=False)
class MethodRecord(Record):
    """The result of one method, whose numbers stand in JSON under ``asymptotic`` or ``toys``.

    Toys report `n_toys` fitted of `n_drawn`, `n_failed` with a fit that did not converge,
    and their `seed`. Asymptotics may have a `caution`: a sign that they do not apply.
    """

    n_toys: int | None = None
    n_drawn: int | None = None
    n_failed: int | None = None
    seed: int | None = None
    caution: str | None = None

    @property
    def method(self) -> str:
        """``asymptotic`` or ``toys``."""
        return "asymptotic" if self.n_toys is None else "toys"

    @property
    def all_notes(self) -> tuple[str, ...]:
        """The notes and the caution, which is left out beside toys."""
        return (*self.notes, self.caution) if self.caution else self.notes

    def tables(self) -> list[Table]:
        return [self._table_of([self])]

    def _draw(self) -> Figure:
        return self._figure_of([self])

    def _table_of(self, results: Sequence[Self]) -> Table:
        """One table of `results`: this one, and perhaps that of the other method."""
        raise NotImplementedError

    def _figure_of(self, results: Sequence[Self]) -> Figure:
        """One plot of `results`, likewise."""
        return super()._draw()

    @property
    def _how(self) -> str:
        """The method in a few words, for a title."""
        statistic, ensemble = self.settings["statistic"], self.settings["ensemble"]
        if self.method == "toys":
            return f"({statistic}, {ensemble} toys, seed {self.seed})"
        return f"({statistic}, {ensemble} asymptotics)"

    def _footer(self, is_blinded: bool) -> list[str]:
        lines = ["The data are blinded, so there is no observed result."] * is_blinded
        if self.n_toys:
            drawn = (
                f" fitted of {self.n_drawn:,} drawn" if (self.n_drawn or 0) > self.n_toys else ""
            )
            lines.append(
                f"The errors are those of the Monte Carlo, with {self.n_toys:,} toys{drawn}."
            )
        return lines

    def to_dict(self) -> dict[str, Any]:
        numbers = super().to_dict()
        common = {key: numbers.pop(key) for key in ("kind", *(f.name for f in fields(Record)))}
        given = {key: value for key, value in numbers.items() if getattr(self, key) is not None}
        return {**common, "notes": list(self.all_notes), self.method: given}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        numbers = content.get("toys") or content["asymptotic"]
        notes = [note for note in content["notes"] if note != numbers.get("caution")]
        infinities = cls._infinities(numbers, content["settings"])
        return super().from_dict({**content, **numbers, **infinities, "notes": notes})

    @classmethod
    def _infinities(cls, numbers: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the stored `numbers` in which null stands for an infinity, with it put back."""
        return {}


def with_errors(
    values: Sequence[float | None], errors: Sequence[float | None] | None
) -> list[Cell]:
    """The cells for `values`, which have `errors` only if they come from toys."""
    pairs = zip(values, errors or [None] * len(values), strict=True)
    return [value if error is None else Measured(value, error) for value, error in pairs]


def or_dash(cell: Cell) -> Cell:
    """`cell`, or a dash if it holds no number."""
    value = cell.value if isinstance(cell, Measured) else cell
    return StandIn(NO_NUMBER, cell) if value is None else cell


def plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if isinstance(value, Record):
        return value.to_dict()
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
