"""Reading a table of predicted cross-sections."""

import csv
import re

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.files import naming, read_text
from sheltie.formats.signals import number_or_none
from sheltie.results.scan.theory import Theory

MAX_SIZE = 10 * 2**20  # far above any table of two columns
CROSS_SECTION = re.compile(r"cross|sigma|xs|σ", re.IGNORECASE)  # how such a column's name starts


def read_theory(path: PathLike, *, reference: float | None = None) -> Theory:
    """A `Theory` from a table of two columns: a variable of the scan, and the cross-section.

    Commas, semicolons, tabs or spaces separate them, and lines that start with ``#`` are skipped.
    A header is needed only to name the variable in a scan over two. See `Theory` for `reference`.
    """
    lines = read_text(path, max_size=MAX_SIZE).split("\n")
    header: list[str] = []
    values, cross_sections = [], []
    with naming(path):
        for number, line in enumerate(lines, 1):
            cells = [] if line.lstrip().startswith("#") else _cells(line)
            numbers = [number_or_none(cell) for cell in cells]
            if len(cells) == 2 and numbers[0] is not None and numbers[1] is not None:
                values.append(numbers[0])
                cross_sections.append(numbers[1])
            elif cells and not values and numbers[0] is None and not cells[0][:1].isdigit():
                header = cells
            elif cells:
                raise InputError(
                    f"line {number}: expected a value and a cross-section, as in '600, 2.5', "
                    f"not {line.strip()[:60]!r}"
                )
        if not values:
            raise InputError("it has no rows of a value and a cross-section")
        if [bool(CROSS_SECTION.match(name)) for name in header] == [True, False]:
            return Theory(cross_sections, values, header[1], reference)
        return Theory(values, cross_sections, header[0] if header else None, reference)


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in ";\t," if mark in line), " ")
    # No real line is as long as the csv module's limit, which is 128 kB.
    row = next(csv.reader([line[:10_000].strip()], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
