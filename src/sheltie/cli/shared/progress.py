"""How far long work has come, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress

FIRST_BAR = 1.0  # seconds; a bar for shorter work would only flicker
FIRST_LINE, LONGEST_SILENCE = 10.0, 300.0  # seconds, so that a log of hours stays short


@contextmanager
def progress(unit: str = "toys") -> Iterator[Callable[[int, int], None]]:
    """A callback for the amount done and the amount expected, which is silent on short work.

    A terminal gets a bar that vanishes at the end, and a log file a line now and then.
    """
    start, is_terminal = monotonic(), sys.stderr.isatty()
    due = FIRST_BAR if is_terminal else FIRST_LINE
    bar: Progress | None = None

    def update(done: int, expected: int) -> None:
        nonlocal due, bar
        if (elapsed := monotonic() - start) < due:
            return
        total = max(done, expected)
        count = f"{done:,} of about {total:,} {unit}, {elapsed:.0f} s"
        if is_terminal:
            bar = bar or _started_bar()
            bar.update(bar.task_ids[0], completed=done, total=total, description=count)
        else:
            print(count, file=sys.stderr)
            due = elapsed + min(elapsed, LONGEST_SILENCE)

    try:
        yield update
    finally:
        if bar:
            bar.stop()


def _started_bar() -> Progress:
    console = Console(stderr=True)
    columns = BarColumn(), "{task.description}"
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    console.show_cursor()  # a process that is killed could not bring it back
    return bar
