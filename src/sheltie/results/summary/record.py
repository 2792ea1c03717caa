"""What a model holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from sheltie.display.table import Cell, Table
from sheltie.model import Model
from sheltie.model.inspect.flags import Flag, find_flags
from sheltie.model.inspect.summaries import (
    ChannelSummary,
    ParameterSummary,
    channel_summaries,
    parameter_summaries,
)
from sheltie.model.model import require_model
from sheltie.results.record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(Record):
    """A model at a glance, with `flags` for the things in it that usually spoil fits."""

    kind = "summarise"
    poi: str | None
    n_bins: int
    n_parameters: int
    channels: tuple[ChannelSummary, ...]
    parameters: tuple[ParameterSummary, ...]
    groups: Mapping[str, tuple[str, ...]]
    flags: tuple[Flag, ...]

    def tables(self) -> list[Table]:
        return [
            self._channels(),
            self._samples(),
            self._parameters(),
            *map(_flag_table, self.flags),
        ]

    def _channels(self) -> Table:
        rows: list[list[Cell]] = [
            [c.name, c.n_bins, c.signal, c.background, _count(c.observed)] for c in self.channels
        ]
        header = ["channel", "bins", "signal", "background", "data"]
        totals = f"Bins: {self.n_bins:,}. Parameters: {self.n_parameters:,}."
        footer = f"{totals} Parameter of interest: {self.poi or 'none'}."
        return Table("Channels, before any fit", header, rows, [footer])

    def _samples(self) -> Table:
        rows: list[list[Cell]] = [
            [c.name, s.name, "signal" if s.is_signal else "background", s.total, s.n_modifiers]
            for c in self.channels
            for s in c.samples
        ]
        return Table("Samples", ["channel", "sample", "role", "yield", "modifiers"], rows)

    def _parameters(self) -> Table:
        header = ["name", "modifiers", "number", "fixed", "constraint", "initial", "range"]
        groups = [f"Group {label}: {', '.join(names)}" for label, names in self.groups.items()]
        return Table("Parameters", header, list(map(_parameter_row, self.parameters)), groups)


def summarise(model: Model) -> Summary:
    """The channels, samples, yields and parameters of `model`, and a flag per kind of trouble."""
    require_model(model)
    return Summary(
        digest=model.digest,
        settings={"poi": model.poi, "blinded": model.blinded},
        notes=tuple(model.notes),
        poi=model.poi,
        n_bins=model.n_bins,
        n_parameters=len(model.parameters),
        channels=tuple(channel_summaries(model)),
        parameters=tuple(parameter_summaries(model)),
        groups={label: tuple(members) for label, members in model.groups.items()},
        flags=find_flags(model),
    )


def _flag_table(flag: Flag) -> Table:
    n_shown = len(flag.examples)
    header = f"the worst {n_shown} of {flag.count}" if flag.count > n_shown else ""
    return Table(f"Check: {flag.message}", [header], [[f"  {case}"] for case in flag.examples])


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
