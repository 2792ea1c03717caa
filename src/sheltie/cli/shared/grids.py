"""What ``scan`` and ``sweep`` share: running many points, and showing their results."""

import sys
from collections.abc import Callable
from typing import Any

from sheltie.cli.shared.options import MethodOptions
from sheltie.cli.shared.output import UNFINISHED, Output, say
from sheltie.cli.shared.progress import progress
from sheltie.cli.shared.running import RunOptions
lazy from sheltie.results.points.record import PointResults


def run_points(
    verb: Callable[..., Any], cl: float, methods: MethodOptions, running: RunOptions
) -> Any:
    """Call `verb`, a scan or a sweep that has its points already, as the options say."""
    method = methods.chosen()
    with running.keywords() as keywords, progress("points") as update:
        keywords |= {"compare": methods.method == "both", "workers": methods.workers}
        return verb(method, cl=cl, progress=update, **keywords)


def show_points(results: PointResults, output: Output, **labels: Any) -> None:
    """Print, save and draw `results`. The exit status tells if a point has none."""
    try:
        output.print(results)
    finally:  # a closed pipe or terminal must not cost the files
        for path in output.table:
            results.write_table(path)
        if output.plot is not None and len(results.failed) < len(results):
            results.plot(output.plot, style=output.style, **labels)
    if results.failed:
        say(f"Error: {len(results.failed)} of {len(results)} points have no result.")
        sys.exit(UNFINISHED)
