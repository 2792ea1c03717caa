"""One description of a table, rendered as plain text, HTML, CSV or LaTeX."""

import csv
import html
import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

lazy from rich.cells import cell_len, set_cell_size

from sheltie.display.latex import latex_number, latex_text
from sheltie.display.text import MISSING, NO_LIMIT, Formatted, Measured, number, printable

__all__ = ["Cell", "Formatted", "Measured", "StandIn", "Table", "limit_cell", "number"]

type Cell = str | float | Formatted | Measured | StandIn | None
LINE_WIDTH = 100  # of notes; it is fixed, so that a log reads like the terminal


@dataclass(frozen=True)
class StandIn:
    """A `text` that is shown in place of a `cell`, except in CSV."""

    text: str
    cell: Cell

    def __str__(self) -> str:
        return self.text


def limit_cell(cell: Cell) -> Cell:
    """The `cell` of an upper limit, which reads "no limit" if it is infinite."""
    value = cell.value if isinstance(cell, Measured) else cell
    return StandIn(NO_LIMIT, cell) if value == math.inf else cell


@dataclass(frozen=True)
class Table:
    """A `title`, a `header`, `rows` of cells, and `footer` lines.

    A cell is text, a number, a `Formatted` one, a `Measured` value with its error, a `StandIn`, or
    None. Numbers are rounded for reading, except in CSV. All text is taken literally.

    >>> from sheltie.display.table import Measured, Table
    >>> print(Table("Limits", ["", "toys"], [["observed", Measured(2.3421, 0.0153)]]).text())
    Limits
               toys
    observed   2.342 ± 0.015
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footer: Sequence[str] = ()

    def text(self) -> str:
        """For a terminal, with the ± of each column aligned."""
        columns = [_text_column(name, cells) for name, cells in self._columns()]
        body = ["   ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        footer = [wrapped(line) for line in self.footer]
        return "\n".join(line for line in [printable(self.title), *body, *footer] if line)

    def html(self) -> str:
        """For a notebook."""

        def tagged(tag: str, cell: Cell, style: str = "") -> str:
            return f'<{tag} style="text-align: left{style}">{html.escape(_shown(cell))}</{tag}>'

        def line(tag: str, cells: Sequence[Cell]) -> str:
            return f"<tr>{''.join(tagged(tag, cell) for cell in cells)}</tr>"

        # The classes keep MathJax away from names with dollar signs.
        return "\n".join(
            [
                '<div class="tex2jax_ignore mathjax_ignore">',
                tagged("p", self.title, "; font-weight: bold"),
                f"<table><thead>{line('th', self.header)}</thead><tbody>",
                *(line("td", row) for row in self.rows),
                "</tbody></table>",
                *(tagged("p", text) for text in self.footer),
                "</div>",
            ]
        )

    def csv(self) -> str:
        """The header and rows in full precision. Errors get a column, ``NAME_error``."""
        columns: list[Sequence[Cell]] = []
        for name, shown in self._columns():
            cells = [c.cell if isinstance(c, StandIn) else c for c in shown]
            values = (c.value if isinstance(c, Formatted | Measured) else c for c in cells)
            columns.append([name, *values])
            if any(isinstance(cell, Measured) for cell in cells):
                errors = (c.error if isinstance(c, Measured) else None for c in cells)
                columns.append([f"{name}_error", *errors])
        file = io.StringIO()
        rows = zip(*columns, strict=True)
        csv.writer(file, lineterminator="\n").writerows(map(_csv_field, row) for row in rows)
        return file.getvalue()

    def latex(self) -> str:
        """A ``tabular`` that needs no package. The title and footer are comments."""

        def line(cells: Sequence[Cell]) -> str:
            return " & ".join(map(_latex_cell, cells)) + r" \\"

        lines = [
            f"% {printable(self.title)}",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\hline", line(self.header), r"\hline", *map(line, self.rows), r"\hline"),
            r"\end{tabular}",
            *(f"% {printable(text)}" for text in self.footer),
        ]
        return "\n".join(lines) + "\n"

    def _columns(self) -> list[tuple[str, list[Cell]]]:
        return [(name, cells) for name, *cells in zip(self.header, *self.rows, strict=True)]


def wrapped(text: str) -> str:
    """A sentence or two, broken into lines for a terminal."""
    return textwrap.fill(
        printable(text), LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _shown(cell: Cell) -> str:
    if isinstance(cell, str | Formatted | Measured | StandIn | Integral):
        return printable(str(cell))
    return number(cell)


def _text_column(name: str, cells: list[Cell]) -> list[str]:
    texts = [_shown(cell) for cell in cells]
    signs = {k: t.find("±") for k, t in enumerate(texts) if isinstance(cells[k], Measured)}
    last_sign = max(signs.values(), default=0)
    for k, position in signs.items():
        texts[k] = texts[k].replace("±", " " * (last_sign - position) + "±")
    texts.insert(0, printable(name))
    widest = max(map(cell_len, texts))
    return [set_cell_size(text, widest) for text in texts]


def _csv_field(cell: Cell) -> str:
    if isinstance(cell, str):
        # A spreadsheet would run such text as a formula.
        is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
        return "'" * is_formula + printable(cell)
    return "" if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)


def _latex_cell(cell: Cell) -> str:
    text = _shown(cell)
    is_text = isinstance(cell, str | StandIn) or text == MISSING
    return latex_text(text) if is_text else latex_number(text)
