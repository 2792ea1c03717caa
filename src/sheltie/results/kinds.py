"""From a result's JSON to the record of its kind."""

from collections.abc import Mapping
from typing import Any

from sheltie.errors import InputError
from sheltie.results.comparison.record import Comparison
from sheltie.results.comparison.side_by_side import ONE_METHOD, SideBySide
from sheltie.results.fit.record import Fit
from sheltie.results.old_kinds import kind_of
from sheltie.results.record import Record
from sheltie.results.scan.record import Scan
from sheltie.results.shifts.record import LeaveOneOut, Shifts, Wilks
from sheltie.results.summary.record import Summary
from sheltie.results.sweep.record import Sweep

OTHERS: tuple[type[Record], ...] = (
    Comparison,
    Fit,
    Shifts,
    LeaveOneOut,
    Wilks,
    Summary,
    Scan,
    Sweep,
)
RECORDS: Mapping[str, type[Record]] = frozendict(
    {r.kind: r for r in (*ONE_METHOD.values(), *OTHERS)}
)


def record_from(content: Mapping[str, Any]) -> Record:
    """The record whose `to_dict` gave `content`."""
    if (kind := kind_of(content)) not in RECORDS:
        raise InputError(f"this release knows no result of the kind {kind!r}; upgrade sheltie")
    if kind in ONE_METHOD and "toys" in content and "asymptotic" in content:
        return SideBySide.from_dict(content)
    return RECORDS[kind].from_dict(content)
