"""Results go to standard output; notes and errors to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import click

from sheltie.atomic import format_of
from sheltie.cli.shared.process import INTERRUPTED, interrupted
from sheltie.cli.shared.targets import check_target
from sheltie.display.style import PLOT_FORMATS
from sheltie.display.table import Table, wrapped
from sheltie.display.text import printable
from sheltie.errors import ComputationError, InputError
lazy from sheltie.results.points.record import TABLE_FORMATS
lazy from sheltie.results.record import Record

UNFINISHED, BAD_INPUT = 1, 2


@dataclass(frozen=True)
class Output:
    """Where a result goes. The files are checked at once, before the long work."""

    as_json: bool = False
    plot: str | None = None
    style: str | None = None
    table: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.plot is not None:
            format_of(self.plot, PLOT_FORMATS, "plot")
            check_target(self.plot)
        elif self.style is not None:
            raise InputError("--style is the style of a plot, so it needs --plot")
        for path in self.table:
            format_of(path, TABLE_FORMATS, "table")
            check_target(path)

    def show(self, record: Record) -> None:
        """Print `record`, and then draw it, even if nobody is left to read what is printed."""
        try:
            self.print(record)
        finally:
            if self.plot is not None:
                record.plot(self.plot, style=self.style)

    def print(self, record: Record) -> None:
        """Print `record` and its notes."""
        if self.as_json:
            click.echo(record.to_json())
        else:
            show_tables(record.tables())
        show_notes(record.all_notes)


def show_tables(tables: Iterable[Table]) -> None:
    click.echo("\n\n".join(table.text() for table in tables))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(wrapped(f"Note: {note}"))


def say(message: str) -> None:
    """Write to standard error. Rich puts the lines above any progress bar."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Show what the package logs, and turn its errors into a message and an exit status."""
    logger, handler = logging.getLogger("sheltie"), _LogHandler()
    logger.addHandler(handler)
    try:
        yield
    except KeyboardInterrupt:
        interrupted.set()
        sys.exit(INTERRUPTED)
    except (InputError, ComputationError) as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else UNFINISHED)
    except MemoryError:
        say("Error: there is not enough memory; try fewer --workers")
        sys.exit(UNFINISHED)
    except BrokenPipeError:
        raise  # click ends quietly, as `sheltie ... | head` should
    except OSError as error:
        say(f"Error: {error}")
        sys.exit(UNFINISHED)
    finally:
        logger.removeHandler(handler)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
