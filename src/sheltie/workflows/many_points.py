"""The limits of many models: the core of scans and sweeps."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy from distributed import Client

from sheltie.atomic import PathLike
from sheltie.errors import InputError, NoSignalError
from sheltie.formats.signals import number_or_none
from sheltie.inference.methods import (
    Asymptotic,
    Toys,
    check_between,
    checked_band,
    choose_seed,
    require_method,
)
from sheltie.inference.runners import usable_cores
from sheltie.inference.statistics import statistic_kind
from sheltie.model.names import check_unique
from sheltie.model.point import MAX_POINTS, Point
from sheltie.results.limit.record import BAND
from sheltie.results.points.entry import PointResult
from sheltie.results.points.record import PointResults
from sheltie.workflows.execution.jobs import Job, Question, has_no_signal
from sheltie.workflows.execution.processes import run_on_processes
from sheltie.workflows.storage.continuation import Continuation
from sheltie.workflows.storage.folder import Run, claim, other_model
from sheltie.workflows.storage.point_folder import PointFolder
from sheltie.workflows.storage.provenance import with_provenance
lazy from sheltie.workflows.execution.cluster import run_on_cluster


def run_points[Results: PointResults](
    record: type[Results],
    points: Iterable[Point],
    method: Asymptotic | Toys | None,
    *,
    cl: float,
    quantiles: Sequence[float],
    compare: bool,
    workers: int | None,
    output: PathLike | None,
    client: Client | None,
    progress: Callable[[int, int], None] | None,
) -> Results:
    """The limits of each of `points`, or its error, as a `record`. `scan` explains the options.

    Only as many models are in memory as are being worked on.
    """
    method = Toys() if method is None else method
    labelled = _checked(points)
    _check_options(method, cl, workers)
    band = checked_band(quantiles)
    toys = method if isinstance(method, Toys) else None
    settings = {
        "method": "asymptotic" if toys is None else "both" if compare else "toys",
        "statistic": statistic_kind(method.statistic).name,
        "ensemble": method.ensemble,
        "cl": float(cl),
        **({} if band == BAND else {"quantiles": list(band)}),
    }
    places = {point.name: point.coordinates for point in labelled}
    run, goal = Run(record.kind, settings, seed_of(method), places), goal_of(method)
    results: dict[str, PointResult] = {}
    lock = threading.Lock()

    def finish(job: Job, outcome: PointResult) -> None:
        if job.folder and outcome.result:
            digest = None if has_no_signal(outcome) else outcome.result.digest
            job.folder.finish(goal, outcome.result.to_dict(), digest)
        elif job.folder:
            job.folder.fail(outcome.error)
        with lock:
            results[outcome.name] = outcome
            if progress:
                progress(len(results), len(labelled))

    with ExitStack() as stack:
        folder, run = (None, run) if output is None else stack.enter_context(claim(output, run))
        if toys and run.seed is None:
            run = replace(run, seed=choose_seed(None))
        if folder:
            continuations = _continuations(folder, labelled)
            run.write(folder)
            for name, continuation in continuations.items():
                continuation.apply()
                if result := continuation.valid.result(goal):
                    labels = {"name": name, "coordinates": places[name]}
                    results[name] = PointResult.from_dict(result | labels)
        jobs = [
            Job(
                point,
                Question(_seeded(method, run.seed, point.name), cl, band, compare),
                PointFolder.of(folder, point.name) if folder else None,
            )
            for point in labelled
            if point.name not in results
        ]
        if progress:
            progress(len(results), len(labelled))
        if client is not None:
            run_on_cluster(jobs, client, finish)
        elif toys and toys.runner:
            for job in jobs:
                finish(job, job.run(toys.runner))
        else:
            run_on_processes(jobs, workers or (toys and toys.workers) or usable_cores(), finish)
    if all(map(has_no_signal, results.values())):
        raise NoSignalError("no point has a signal, so there is nothing to test")
    whole = record.of([results[point.name] for point in labelled], settings | goal, run.seed)
    return with_provenance(whole, folder, {p.name: p.result for p in whole}) if folder else whole


def seed_of(method: Asymptotic | Toys) -> int | None:
    return int(method.seed) if isinstance(method, Toys) and method.seed is not None else None


def goal_of(method: Asymptotic | Toys) -> dict[str, Any]:
    """The settings that were given to decide when the toys stop."""
    kinds = {"precision": float, "max_toys": int, "n_toys": int}
    given = {name: getattr(method, name, None) for name in kinds}
    return {name: kinds[name](value) for name, value in given.items() if value is not None}


def _seeded(method: Asymptotic | Toys, seed: int | None, name: str) -> Asymptotic | Toys:
    if isinstance(method, Asymptotic):
        return method
    digest = hashlib.sha256(f"{seed}:{name}".encode(errors="replace")).hexdigest()
    return replace(method, seed=int(digest[:12], 16), runner=None)


def _checked(points: Iterable[Point]) -> list[Point]:
    checked: list[Point] = []
    for point in points if isinstance(points, Iterable) else [points]:
        if len(checked) == MAX_POINTS:
            raise InputError(f"there are more points than the limit of {MAX_POINTS:,}")
        if not all(hasattr(point, name) for name in ("name", "coordinates", "load")):
            raise InputError(
                f"a point has a name, coordinates and a load(), unlike a {type(point).__name__}; "
                "sheltie.list_signals gives such points"
            )
        if any(number_or_none(value) is None for value in point.coordinates.values()):
            raise InputError(f"the coordinates of {point.name!r} must be finite numbers")
        coordinates = {str(label): float(value) for label, value in point.coordinates.items()}
        checked.append(Point(str(point.name), coordinates, point.load))
    if not checked:
        raise InputError("there are no points")
    check_unique((point.name for point in checked), "there are two points")
    return checked


def _check_options(method: Asymptotic | Toys, cl: float, workers: int | None) -> None:
    """Refuse at once what would otherwise fail at every point."""
    require_method(method)
    check_between("the confidence level", cl, 0, 1)
    Toys(workers=workers)
    statistic_kind(method.statistic)
    if "n_toys" in goal_of(method):
        raise InputError("limits run to a precision: give max_toys instead of n_toys")


def _continuations(folder: Path, points: Sequence[Point]) -> dict[str, Continuation]:
    """For each point that was begun, by name, how it goes on. Another model is refused."""
    continuations = {}
    for point in points:
        saved = PointFolder.of(folder, point.name)
        if (found := saved.read()).digest is None:
            continue
        if (continuation := Continuation.of(saved, found, point.load())) is None:
            raise other_model(folder, point.name)
        continuations[point.name] = continuation
    return continuations
