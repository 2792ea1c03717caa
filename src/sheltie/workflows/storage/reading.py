"""Saved results, read back without computing anything."""

from pathlib import Path
from typing import Any

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.files import naming
from sheltie.formats.json_input import read_json
from sheltie.results.kinds import RECORDS, record_from
from sheltie.results.points.entry import PointResult
from sheltie.results.points.record import PointResults
from sheltie.results.record import Record
from sheltie.workflows.storage.access import interpreting
from sheltie.workflows.storage.folder import Run
from sheltie.workflows.storage.point_folder import PointFolder, SavedPoint
from sheltie.workflows.storage.provenance import with_provenance

SINGLE_POINT = "model"  # the name under which a single run is saved


def read_results(path: PathLike) -> Any:
    """The result in an output folder, in one of its points' files, or from ``--json``.

    Where a folder has a point at several precisions, that with the most toys is taken. Points
    that are unfinished or damaged have an error that says so. The folder may be in use by a run.

    >>> result = run(limit, model, Toys(precision=0.2, seed=1), output="limit")
    >>> read_results("limit").observed == result.observed
    True
    """
    path = Path(path)
    with interpreting(path):
        if path.is_dir():
            return _read_folder(path)
        content = read_json(path)
        if not isinstance(content, dict) or "digest" not in content:
            raise InputError(f"{path}: this is not a result of sheltie")
        if "results" in content:
            return _single_result(SavedPoint.of(content), path)
        with naming(path):
            return record_from(content)


def _read_folder(folder: Path) -> Record:
    run = Run.read(folder)
    record = RECORDS.get(run.kind, Record)
    if not issubclass(record, PointResults):
        result = _single_result(PointFolder.of(folder, SINGLE_POINT).read(), folder)
        return with_provenance(result, folder, {SINGLE_POINT: result})

    points, goals = [], []
    for name, coordinates in run.points.items():
        saved = PointFolder.of(folder, name).read()
        content = {"error": saved.error or "it is not finished"}
        if saved.results:
            goal, content = saved.finest
            if goal not in goals:
                goals.append(goal)
        points.append(PointResult.from_dict({**content, "name": name, "coordinates": coordinates}))
    settings = {**run.settings, **(goals[0] if len(goals) == 1 else {})}
    whole = record.of(points, settings, run.seed)
    return with_provenance(whole, folder, {point.name: point.result for point in points})


def _single_result(saved: SavedPoint, place: Path) -> Record:
    if not saved.results:
        problem = saved.error if saved.is_damaged else "its run is not finished"
        raise InputError(f"{place}: {problem}; start the run again to continue")
    return record_from(saved.finest.result)
