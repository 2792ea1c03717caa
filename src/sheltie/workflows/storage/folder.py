"""An output folder: what run it belongs to, and what that run has finished.

docs/saved-runs.md describes the format. Every later release must be able to read it.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any, Self

lazy from filelock import FileLock, SoftFileLease, Timeout

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.json_input import read_json
from sheltie.version import __version__
from sheltie.workflows.storage.access import FORMAT, StorageError, interpreting, write_json

RUN_FILE, LOCK_FILE, LEASE_FILE = "run.json", ".lock", ".lease"
LEASE = 30.0  # seconds without a sign of life after which a run counts as dead
LONGEST_SETTING = 80  # characters in an error, where a scan may have thousands of points
ELSEWHERE = "Nothing was changed; give another output folder to start afresh."


@dataclass(frozen=True)
class Run:
    """What makes a run the same as another: all but its precision.

    `kind` is the verb, and `points` has the coordinates of each point by its name.
    """

    kind: str
    settings: Mapping[str, Any]
    seed: int | None
    points: Mapping[str, Mapping[str, float]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / RUN_FILE
        if not path.exists():
            raise InputError(f"{folder}: this is no output folder of sheltie: it has no {RUN_FILE}")
        content = read_json(path)
        with interpreting(path):
            if content["format"] not in range(1, FORMAT + 1):
                raise InputError(
                    f"{folder}: it has format {content['format']!r}, and this release reads "
                    f"formats up to {FORMAT}; upgrade sheltie"
                )
            points = {str(p["name"]): dict(p["coordinates"]) for p in content["points"]}
            seed = None if content["seed"] is None else int(content["seed"])
            return cls(str(content["kind"]), dict(content["settings"]), seed, points)

    def write(self, folder: Path) -> None:
        points = [{"name": name, "coordinates": where} for name, where in self.points.items()]
        header = {"format": FORMAT, "version": __version__}
        write_json(folder / RUN_FILE, {**header, **vars(self), "points": points})

    def continuing(self, saved: Run, folder: Path) -> Run:
        """This run as the continuation of `saved`, with its seed and any further points of its."""
        pairs = {
            "the command": (saved.kind, self.kind),
            **{
                key: (saved.settings.get(key, "default"), self.settings.get(key, "default"))
                for key in {**saved.settings, **self.settings}
            },
            "the seed": (saved.seed, saved.seed if self.seed is None else self.seed),
            **{
                f"the point {name!r} at": (saved.points.get(name, where), where)
                for name, where in self.points.items()
            },
        }
        for what, (before, now) in pairs.items():
            if before != now:
                old, new = (shorten(repr(v), LONGEST_SETTING) for v in (before, now))
                raise InputError(
                    f"{folder}: it holds a run with {what} {old}, not {new}. {ELSEWHERE}"
                )
        if not self.points.keys() & saved.points.keys():
            raise InputError(f"{folder}: it holds a run on other points. {ELSEWHERE}")
        return Run(self.kind, self.settings, saved.seed, {**saved.points, **self.points})


def other_model(folder: Path, name: str | None = None) -> InputError:
    """The error for a model whose digest is not the saved one."""
    which = "" if name is None else f" for the point {name!r}"
    return InputError(f"{folder}: it holds a run on another model{which}. {ELSEWHERE}")


@contextmanager
def claim(path: PathLike, wanted: Run) -> Iterator[tuple[Path, Run]]:
    """Hold a new or matching folder against other runs, and give the run as the folder has it."""
    folder = Path(path)
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            is_new = not (folder / RUN_FILE).exists()
            if is_new and any(not entry.name.startswith(".") for entry in folder.iterdir()):
                raise InputError(f"{folder}: it is not empty, and holds no saved run. {ELSEWHERE}")
            _lock(folder, stack)
            for leftover in folder.glob("points/**/.*.partial.*"):
                leftover.unlink()
        except Timeout:
            raise InputError(f"{folder}: another run is writing to this folder") from None
        except OSError as error:
            cause = "it is a file" if folder.is_file() else error.strerror
            raise StorageError(f"{folder}: cannot write to this folder: {cause}") from None
        is_new = not (folder / RUN_FILE).exists()
        yield folder, wanted if is_new else wanted.continuing(Run.read(folder), folder)


def _lock(folder: Path, stack: ExitStack) -> None:
    """Lock `folder` until `stack` closes, or raise Timeout."""
    try:
        stack.enter_context(FileLock(folder / LOCK_FILE, timeout=0, fallback_to_soft=False))
    except Timeout:
        raise
    except OSError:
        # There is no flock. A lease needs none, but must wait to tell a live run from a dead one.
        lease = SoftFileLease(folder / LEASE_FILE, lease_duration=LEASE, timeout=1.2 * LEASE)
        stack.enter_context(lease)
