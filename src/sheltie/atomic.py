"""Writing files so that none is ever left half written."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sheltie.errors import InputError

type PathLike = str | os.PathLike[str]

_unfinished: set[Path] = set()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which replaces `path` only if the block succeeds.

    It lies in the same folder and has the same suffix; its name starts with a dot. A full disk
    or an unwritable folder raises InputError, and leaves an older file as it was.
    """
    with _scratch_beside(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` as UTF-8, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def format_of(path: PathLike, suffixes: Sequence[str], what: str) -> str:
    """The format that the suffix of `path` asks for, among the `suffixes` of a table or plot."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise InputError(f"{path}: a {what}'s name must end in one of {', '.join(suffixes)}")
    return suffix[1:]


def check_writable(path: PathLike) -> None:
    """Raise InputError now if `path` could not be written later."""
    with _scratch_beside(path):
        pass


def discard_unfinished() -> None:
    """Remove the scratch files in use, for a process that must end without unwinding."""
    for scratch in list(_unfinished):
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _scratch_beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{os.urandom(16).hex()}.partial{target.suffix}"
    _unfinished.add(scratch)
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: cannot write there: it is not a regular file")
        scratch.touch()
        yield scratch, target
    except OSError as error:
        raise InputError(f"{path}: cannot write the file: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()
        _unfinished.discard(scratch)
