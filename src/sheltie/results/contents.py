"""What a model holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sheltie.model import Model
from sheltie.model.checks import ParameterSummary, Summary, summarise
from sheltie.report.table import Cell, Table
from sheltie.results.record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class Contents(Record):
    """A model's `summary`, whose keys stand at the top in JSON."""

    summary: Summary

    @classmethod
    def of(cls, model: Model) -> Self:
        settings = {"poi": model.poi, "blinded": model.blinded}
        notes = tuple(model.notes)
        return cls(digest=model.digest, settings=settings, notes=notes, summary=summarise(model))

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        summary = content.pop("summary")
        return {**content, **summary}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        return super().from_dict({**content, "summary": content})

    def tables(self) -> list[Table]:
        return [self._channels(), self._samples(), self._parameters(), *self._flags()]

    def _channels(self) -> Table:
        summary = self.summary
        rows: list[list[Cell]] = [
            [c.name, c.n_bins, c.signal, c.background, _count(c.observed)] for c in summary.channels
        ]
        header = ["channel", "bins", "signal", "background", "data"]
        totals = f"Bins: {summary.n_bins:,}. Parameters: {summary.n_parameters:,}."
        footer = f"{totals} Parameter of interest: {summary.poi or 'none'}."
        return Table("Channels, before any fit", header, rows, [footer])

    def _samples(self) -> Table:
        rows: list[list[Cell]] = [
            [c.name, s.name, "signal" if s.is_signal else "background", s.total, s.n_modifiers]
            for c in self.summary.channels
            for s in c.samples
        ]
        return Table("Samples", ["channel", "sample", "role", "yield", "modifiers"], rows)

    def _parameters(self) -> Table:
        header = ["name", "modifiers", "number", "fixed", "constraint", "initial", "range"]
        groups = [
            f"Group {label}: {', '.join(names)}" for label, names in self.summary.groups.items()
        ]
        return Table(
            "Parameters", header, list(map(_parameter_row, self.summary.parameters)), groups
        )

    def _flags(self) -> list[Table]:
        return [
            Table(
                f"Check: {flag.message}",
                [
                    f"the worst {len(flag.examples)} of {flag.count}"
                    * (flag.count > len(flag.examples))
                ],
                [[f"  {example}"] for example in flag.examples],
            )
            for flag in self.summary.flags
        ]


def _count(events: float | None) -> Cell:
    if events is None:
        return "blinded"
    return int(events) if events.is_integer() else events


def _parameter_row(parameter: ParameterSummary) -> list[Cell]:
    low, high = parameter.bounds
    ends = ("-inf" if low is None else f"{low:.4g}", "inf" if high is None else f"{high:.4g}")
    return [
        *(parameter.name, ", ".join(parameter.kinds), parameter.size, parameter.n_fixed),
        *(parameter.constraint, f"{parameter.init:.4g}", f"[{', '.join(ends)}]"),
    ]
