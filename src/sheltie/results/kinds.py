"""Which kind of result a piece of JSON is."""

from collections.abc import Mapping
from typing import Any

from sheltie.results.comparison.record import Comparison
from sheltie.results.comparison.side_by_side import SideBySide, method_record
from sheltie.results.fit.record import Fit
from sheltie.results.points.record import PointResults
from sheltie.results.record import Record
from sheltie.results.scan.record import Scan
from sheltie.results.shifts.record import LeaveOneOut, Shifts, Wilks
from sheltie.results.summary.record import Summary
from sheltie.results.sweep.record import Sweep

MANY_POINTS: frozendict[str, type[PointResults]] = frozendict(scan=Scan, sweep=Sweep)
# A key by which each record's JSON is known. The first that is there counts.
MARKS: frozendict[str, type[Record]] = frozendict(
    ratio=Comparison,
    goodness_of_fit=Fit,
    directions=Shifts,
    quadratic_chi2=Wilks,
    flags=Summary,
    channels=LeaveOneOut,
)


def record_from(content: Mapping[str, Any]) -> Record:
    """The record whose `to_dict` gave `content`."""
    return _record_of(content).from_dict(content)


def points_record(kind: str) -> type[PointResults]:
    """The record of one of `MANY_POINTS`."""
    return MANY_POINTS[kind]


def _record_of(content: Mapping[str, Any]) -> type[Record]:
    if content.get("kind") in MANY_POINTS:
        return points_record(content["kind"])
    for key, name in MARKS.items():
        if key in content:
            return name
    if "toys" in content and "asymptotic" in content:
        return SideBySide
    return method_record(content.get("toys") or content["asymptotic"])
