"""Saved results, read back without computing anything."""

from pathlib import Path
from typing import Any

import sheltie
from sheltie.errors import InputError
from sheltie.formats.files import PathLike
from sheltie.formats.json_input import read_json
from sheltie.results.comparison import Comparison, SideBySide, method_record
from sheltie.results.hypotheses import HypothesisTest, Significance
from sheltie.results.limits import Limit
from sheltie.results.points import PointResult, PointResults
from sheltie.results.record import Record
from sheltie.workflows.folder import PointFolder, Run
from sheltie.workflows.storage import interpreting

SINGLE_POINT = "model"  # the name under which a single run is saved
SINGLE_RECORDS: frozendict[str, type[Record]] = frozendict(
    compare=Comparison,
    limit=Limit,
    test=HypothesisTest,
    significance=Significance,
)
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


def read_results(path: PathLike) -> Any:
    """The result in an output folder, or in a file from `to_json` or ``--json``.

    Where a folder has a point at several precisions, that with the most toys is taken. Points
    that are not finished have an error that says so. The folder may be in use by a run.

    >>> read_results("saved").plot("limits.pdf", style="ATLAS")
    """
    path = Path(path)
    with interpreting(path):
        if path.is_dir():
            return _read_folder(path)
        content = read_json(path)
        if not isinstance(content, dict) or "digest" not in content:
            raise InputError(f"{path}: this is not a result of sheltie")
        return _record_of(content).from_dict(content)


def _record_of(content: dict[str, Any]) -> type[Record]:
    if content.get("kind") in MANY_POINTS:
        return _record(content["kind"])
    for key, name in MARKS.items():
        if key in content:
            return getattr(sheltie, name)
    if "toys" in content and "asymptotic" in content:
        return SideBySide
    return method_record(content.get("toys") or content["asymptotic"])


def _record(kind: str) -> type[PointResults]:
    return getattr(sheltie, kind.capitalize())


def _read_folder(folder: Path) -> Record:
    run = Run.read(folder)
    if run.kind not in MANY_POINTS:
        _, content = _finest(PointFolder.of(folder, SINGLE_POINT))
        if "error" in content:
            raise InputError(f"{folder}: its run is not finished; start it again to continue")
        return SINGLE_RECORDS[run.kind].from_dict(content)

    points, goals = [], []
    for name, coordinates in run.points.items():
        saved = PointFolder.of(folder, name)
        with interpreting(saved.file):
            goal, content = _finest(saved)
            points.append(
                PointResult.from_dict({**content, "name": name, "coordinates": coordinates})
            )
        if goal is not None and goal not in goals:
            goals.append(goal)
    settings = {**run.settings, **(goals[0] if len(goals) == 1 else {})}
    return _record(run.kind).of(points, settings, run.seed)


def _finest(saved: PointFolder) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """The goal and the result with the most toys, or else no goal and an error."""
    content = saved.read()
    if not content["results"]:
        return None, {"error": content["error"] or "it is not finished"}
    latest_first = reversed(content["results"])
    best = max(latest_first, key=lambda entry: entry["result"].get("toys", {}).get("n_toys", 0))
    return best["goal"], best["result"]
