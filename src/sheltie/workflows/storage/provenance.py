"""Notes on the results in a folder that two releases have written to."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sheltie.lists import listed
from sheltie.results.points.record import PointResults
from sheltie.results.record import Record
from sheltie.workflows.storage.point_folder import SUPERSEDED, PointFolder

FIRST_RELEASE = "0.1.0"  # the only one that wrote format 1
REPLACED = (
    f"The likelihood may differ from the one that sheltie {FIRST_RELEASE} used here, so its "
    f"result is replaced. The old one is kept as {SUPERSEDED}.json in the point's folder."
)
KEPT = f"The result of sheltie {FIRST_RELEASE} is kept: its likelihood is the same in effect."
UNCHECKED = (
    f"The result is that of sheltie {FIRST_RELEASE}, whose likelihood may differ from today's. "
    "Run the point again to check it."
)


def with_provenance[Result: Record](
    record: Result, folder: Path, results: Mapping[str, Record | None]
) -> Result:
    """`record` with notes on which of the `results` of its points are old, or replace old ones."""
    concerned: dict[str, list[str]] = {REPLACED: [], KEPT: [], UNCHECKED: []}
    for name, result in results.items():
        point = PointFolder.of(folder, name)
        if point.has_superseded:
            concerned[REPLACED].append(name)
        elif result is not None and result.version == FIRST_RELEASE:
            concerned[UNCHECKED if point.read().is_format_1 else KEPT].append(name)
    n_results = sum(result is not None for result in results.values())
    if len(concerned[UNCHECKED]) == n_results and not concerned[REPLACED]:
        return record  # it is all as that release left it
    notes = [
        f"{listed(names)}: {note}" if isinstance(record, PointResults) else note
        for note, names in concerned.items()
        if names
    ]
    return replace(record, notes=(*record.notes, *notes)) if notes else record
