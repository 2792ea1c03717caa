"""The answers of toys and asymptotics to one question."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

lazy from matplotlib.figure import Figure

from sheltie.display.table import Table
from sheltie.results.hypothesis.record import HypothesisTest, Sigma, Significance
from sheltie.results.limit.record import Limit
from sheltie.results.old_kinds import kind_of
from sheltie.results.record import MethodRecord, Record, plain

ONE_METHOD: frozendict[str, type[MethodRecord]] = frozendict(
    {record.kind: record for record in (Limit, HypothesisTest, Significance, Sigma)}
)


@dataclass(frozen=True, kw_only=True, repr=False)
class SideBySide[Result: MethodRecord](Record):
    """The answers of both methods to one question. In JSON it has the kind of those answers."""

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
        common = plain({f.name: getattr(self, f.name) for f in fields(Record)})
        numbers = {key: getattr(self, key).to_dict()[key] for key in ("asymptotic", "toys")}
        return {"kind": self.toys.kind, **common, **numbers}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        kind = kind_of(content)
        record: Any = Limit if kind == "compare" else ONE_METHOD[kind]
        return cls.of(record.from_dict({**content, "toys": None}), record.from_dict(content))

    def tables(self) -> list[Table]:
        return [self.toys._table_of([self.toys, self.asymptotic])]

    def _draw(self) -> Figure:
        return self.toys._figure_of([self.toys, self.asymptotic])
