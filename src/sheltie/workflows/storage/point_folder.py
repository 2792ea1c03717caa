"""What an output folder holds for one point. docs/saved-runs.md describes the files."""

import hashlib
import itertools
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from sheltie.errors import InputError
from sheltie.formats.json_input import read_json
from sheltie.results.kinds import record_from
from sheltie.workflows.storage.access import FORMAT, StorageError, interpreting, write_json
from sheltie.workflows.storage.saved_toys import ToyFiles

FORMAT_1_KEYS = frozenset({"digest", "results", "error"})
SUPERSEDED = "superseded"


class Finished(NamedTuple):
    """A `result` as JSON, and the `goal` for its precision."""

    goal: dict[str, Any]
    result: dict[str, Any]

    @property
    def n_toys(self) -> int:
        tested = self.result.get("goodness_of_fit") or self.result
        return tested.get("toys", {}).get("n_toys", 0)


@dataclass(frozen=True)
class SavedPoint:
    """The `results` of a point, or its last `error`. Only the model of `digest` may continue it."""

    digest: str | None = None
    results: tuple[Finished, ...] = ()
    error: str | None = None
    is_format_1: bool = False
    is_damaged: bool = False

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        results = tuple(Finished(dict(r["goal"]), dict(r["result"])) for r in content["results"])
        return cls(content["digest"], results, content["error"], content.keys() == FORMAT_1_KEYS)

    @property
    def finest(self) -> Finished:
        """The latest of the results with the most toys."""
        return max(reversed(self.results), key=lambda finished: finished.n_toys)

    def result(self, goal: Mapping[str, Any]) -> dict[str, Any] | None:
        """The result that has exactly this `goal`, if there is one."""
        return next((r.result for r in self.results if r.goal == goal), None)


@dataclass(frozen=True)
class PointFolder:
    """The files of one point."""

    path: Path

    @classmethod
    def of(cls, folder: Path, name: str) -> Self:
        readable = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60]
        unique = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
        return cls(folder.absolute() / "points" / f"{readable}-{unique}")

    @property
    def toys(self) -> ToyFiles:
        return ToyFiles(self.path / "toys")

    @property
    def file(self) -> Path:
        return self.path / "point.json"

    @property
    def has_superseded(self) -> bool:
        """Whether results for an earlier likelihood were put aside."""
        return (self.path / f"{SUPERSEDED}.json").exists()

    def read(self) -> SavedPoint:
        """What the file holds. A damaged one holds nothing but an error that says so."""
        if not self.file.exists():
            return SavedPoint()
        try:
            with interpreting(self.file):
                saved = SavedPoint.of(content := read_json(self.file))
                if saved.is_format_1:
                    is_sound = all(
                        record_from(r.result).digest == saved.digest for r in saved.results
                    )
                else:
                    is_sound = content.pop("checksum") == self._checksum(content)
        except InputError:
            is_sound = False
        damaged = SavedPoint(error=f"its {self.file.name} is damaged", is_damaged=True)
        return saved if is_sound else damaged

    def write(self, saved: SavedPoint) -> None:
        content = {
            "format": FORMAT,
            "digest": saved.digest,
            "results": [finished._asdict() for finished in saved.results],
            "error": saved.error,
        }
        write_json(self.file, {**content, "checksum": self._checksum(content)})

    def begin(self, digest: str) -> None:
        if self._read_for_change().digest is None:
            self.write(SavedPoint(digest))

    def finish(
        self, goal: Mapping[str, Any], result: Mapping[str, Any], digest: str | None
    ) -> None:
        """Add a `result`. Without a `digest`, the point may come back with another model."""
        others = [r for r in self._read_for_change().results if r.goal != goal]
        self.write(SavedPoint(digest, (*others, Finished(dict(goal), dict(result)))))

    def fail(self, error: str | None) -> None:
        """Note an `error`. A point without a result may then come back with a repaired model."""
        saved = self._read_for_change()
        if saved.digest is None or not saved.results:
            self.write(SavedPoint(error=error))

    def put_aside(self, label: str) -> Path:
        """Rename the file after `label`, overwriting nothing, so that the point starts afresh."""
        paths = (self.path / f"{label}{f'-{n}' * (n > 1)}.json" for n in itertools.count(1))
        try:
            return self.file.rename(next(path for path in paths if not path.exists()))
        except OSError as error:
            raise StorageError(f"{self.file}: cannot rename the file: {error.strerror}") from None

    def _read_for_change(self) -> SavedPoint:
        if (saved := self.read()).is_damaged:
            logging.getLogger("sheltie").warning(
                "%s is damaged, so its point is computed again. The file is kept as %s.",
                self.file,
                self.put_aside("damaged").name,
            )
        return saved

    def _checksum(self, content: Mapping[str, Any]) -> str:
        text = self.path.name + json.dumps(content)
        return hashlib.sha256(text.encode()).hexdigest()
