"""Whether a model may continue a saved point, and with which of its results."""

from dataclasses import dataclass, replace
from typing import Self

from sheltie.model import Model
from sheltie.workflows.storage.point_folder import SUPERSEDED, PointFolder, SavedPoint
lazy from sheltie.workflows.storage.migration import Change, change_since_format_1


@dataclass(frozen=True)
class Continuation:
    """What was `found` in the `folder` of a point, and what of it is `valid` for today's model.

    Nothing is written before `apply`, so a run can check all its points first.
    """

    folder: PointFolder
    found: SavedPoint
    valid: SavedPoint

    @classmethod
    def of(cls, folder: PointFolder, found: SavedPoint, model: Model) -> Self | None:
        """None if the point belongs to another model."""
        if found.digest is None:
            return cls(folder, found, replace(found, results=()))
        if not found.is_format_1:
            return cls(folder, found, found) if found.digest == model.digest else None
        change = change_since_format_1(model, found)
        if change is Change.OTHER_MODEL:
            return None
        results = found.results if change is Change.NONE else ()
        return cls(folder, found, SavedPoint(model.digest, results))

    def apply(self) -> None:
        """Bring a point of format 1 up to date."""
        if self.found.is_format_1 and self.found.digest is not None:
            if self.found.results != self.valid.results:
                self.folder.put_aside(SUPERSEDED)
            self.folder.write(self.valid)
