"""Reading and writing the files of an output folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sheltie.atomic import atomic_path
from sheltie.errors import InputError

FORMAT = 2


class StorageError(InputError):
    """The output folder cannot be written. Unlike the error of a point, this ends the run."""


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Like `atomic_path`, in a folder that is made if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            yield scratch
    except (OSError, InputError) as error:
        problem = error if isinstance(error, InputError) else f"{path.parent}: {error.strerror}"
        raise StorageError(f"{problem}. What was saved before is intact.") from None


def write_json(path: Path, content: Any) -> None:
    with writing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def interpreting(path: object) -> Iterator[None]:
    """Turn the errors that come from JSON of the wrong shape into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        detail = f" (it lacks {error})" if isinstance(error, KeyError) else ""
        raise InputError(f"{path}: it is damaged, or was not saved by sheltie{detail}") from None
