"""Reading and writing text files, and naming a file in the errors that it causes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sheltie.atomic import PathLike
from sheltie.errors import InputError

MAX_TEXT_SIZE = 512 * 2**20  # the largest published patchsets have a few hundred MB


def read_text(path: PathLike, *, max_size: int = MAX_TEXT_SIZE) -> str:
    """The UTF-8 text of a file, without byte-order mark and with all line ends as ``\\n``."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            # A pipe or a device reports no size, so the read is capped as well.
            fits = os.fstat(file.fileno()).st_size <= max_size
            if fits and len(text := file.read(max_size + 1)) <= max_size:
                return text
    except OSError as error:
        raise unreadable(path, error) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    raise InputError(f"{path}: the file is larger than the limit of {max_size / 2**20:g} MB")


def unreadable(path: PathLike, error: OSError) -> InputError:
    """The error for a file that the system would not open."""
    return InputError(f"{path}: cannot read the file: {error.strerror or error}")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put `place`, such as a file's path, in front of any InputError that lacks it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{place}:", f"{place},")):
            raise
        raise InputError(f"{place}: {error}") from None
