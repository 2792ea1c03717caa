"""The answers of toys and asymptotics to one question."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

lazy from matplotlib.figure import Figure

from sheltie.display.table import Table
from sheltie.results.hypothesis.record import HypothesisTest, Sigma, Significance
from sheltie.results.limit.record import Limit
from sheltie.results.record import MethodRecord, Record


def method_record(numbers: Mapping[str, Any]) -> type[MethodRecord]:
    """The kind of record that has these `numbers` in JSON, under ``asymptotic`` or ``toys``."""
    marks = {"curve": Limit, "expected_p": Significance, "asimov": Sigma}
    return next((kind for key, kind in marks.items() if key in numbers), HypothesisTest)


@dataclass(frozen=True, kw_only=True, repr=False)
class SideBySide[Result: MethodRecord](Record):
    """The answers of both methods to one question."""

    asymptotic: Result
    toys: Result

    @classmethod
    def of(cls, asymptotic: Result, toys: Result) -> Self:
        """The two results as one record, with the settings of the toys and the notes of both."""
        notes = tuple(dict.fromkeys([*asymptotic.notes, *toys.notes]))
        return cls(
            digest=toys.digest,
            settings=toys.settings,
            notes=notes,
            version=toys.version,
            asymptotic=asymptotic,
            toys=toys,
        )

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        return {**content, **{key: content[key][key] for key in ("asymptotic", "toys")}}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        kind: Any = method_record(content["toys"])
        return cls.of(kind.from_dict({**content, "toys": None}), kind.from_dict(content))

    def tables(self) -> list[Table]:
        return [self.toys._table_of([self.toys, self.asymptotic])]

    def _draw(self) -> Figure:
        return self.toys._figure_of([self.toys, self.asymptotic])
