"""Results go to standard output; notes, progress and errors to standard error."""

import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

import click

from sheltie.cli.shared.process import INTERRUPTED, interrupted
from sheltie.cli.shared.targets import check_target
from sheltie.display.style import plot_format
from sheltie.display.table import Table, wrapped
from sheltie.display.text import printable
from sheltie.errors import ComputationError, InputError
lazy from sheltie.results.points.record import table_format
lazy from sheltie.results.record import Record

UNFINISHED, BAD_INPUT = 1, 2
CLEAR_LINE = "\r\x1b[K"


@dataclass(frozen=True)
class Output:
    """Where a result goes. The files are checked at once, before the long work."""

    as_json: bool = False
    plot: str | None = None
    style: str | None = None
    table: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.plot is not None:
            plot_format(self.plot)
            check_target(self.plot)
        elif self.style is not None:
            raise InputError("--style is the style of a plot, so it needs --plot")
        for path in self.table:
            table_format(path)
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
    """Write to standard error, in place of any progress bar."""
    lines = map(printable, message.split("\n"))
    click.echo(CLEAR_LINE * sys.stderr.isatty() + "\n".join(lines), err=True)


@contextmanager
def progress(unit: str = "toys") -> Iterator[Callable[[int, int], None]]:
    """A callback for the amount done and the amount expected, which is silent on short work.

    A terminal gets a bar that vanishes at the end, and a log file a line now and then.
    """
    is_terminal = sys.stderr.isatty()
    start = monotonic()
    due = 1.0 if is_terminal else 10.0

    def update(done: int, expected: int) -> None:
        nonlocal due
        elapsed = monotonic() - start
        if elapsed < due:
            return
        count = f"{done:,} of about {max(done, expected):,} {unit}, {elapsed:.0f} s"
        if is_terminal:
            bar = "#" * (24 * done // max(done, expected, 1))
            line = f"[{bar:-<24}] {count}"[: shutil.get_terminal_size().columns - 1]
            click.echo(CLEAR_LINE + line, err=True, nl=False)
            due = elapsed + 0.1
        else:
            say(count)
            due = min(2 * elapsed, elapsed + 300)

    try:
        yield update
    finally:
        if is_terminal:
            click.echo(CLEAR_LINE, err=True, nl=False)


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
