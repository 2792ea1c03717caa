"""Lines of text files, for messages that say where an input is wrong."""

from dataclasses import dataclass
from pathlib import Path

from sheltie.errors import InputError
from sheltie.formats.signals import number_or_none


@dataclass(frozen=True, slots=True)
class Place:
    """A `line` of a file, counted from 1, or the whole file."""

    path: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def number(self, text: str, what: str) -> float:
        """`text` as a finite number."""
        if (value := number_or_none(text)) is None or "_" in text:
            hint = "; the decimal mark is a point" if "," in text else ""
            raise self.error(f"{what} must be a number, not {text[:40]!r}{hint}")
        return value
