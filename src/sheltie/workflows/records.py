"""Which kind of result a piece of JSON is."""

from collections.abc import Mapping
from typing import Any

import sheltie
from sheltie.results.comparison import SideBySide, method_record
from sheltie.results.points import PointResults
from sheltie.results.record import Record

MANY_POINTS = ("scan", "sweep")
# A key by which each record's JSON is known. The first that is there counts.
MARKS = frozendict(
    ratio="Comparison",
    goodness_of_fit="Fit",
    directions="Shifts",
    quadratic_chi2="Wilks",
    flags="Summary",
    channels="LeaveOneOut",
)


def record_from(content: Mapping[str, Any]) -> Record:
    """The record whose `to_dict` gave `content`."""
    return _record_of(content).from_dict(content)


def points_record(kind: str) -> type[PointResults]:
    """The record of one of `MANY_POINTS`."""
    return getattr(sheltie, kind.capitalize())


def _record_of(content: Mapping[str, Any]) -> type[Record]:
    if content.get("kind") in MANY_POINTS:
        return points_record(content["kind"])
    for key, name in MARKS.items():
        if key in content:
            return getattr(sheltie, name)
    if "toys" in content and "asymptotic" in content:
        return SideBySide
    return method_record(content.get("toys") or content["asymptotic"])
