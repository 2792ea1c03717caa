"""``sheltie scan``."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.grids import run_points, show_points
from sheltie.cli.shared.options import MethodOptions, ModelOptions, one
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.running import RunOptions, run_options
from sheltie.errors import InputError
lazy from sheltie import Model, Point, Scan
lazy from sheltie.formats.files import naming

MAX_MASSES = 10_000  # more come from a slip in the step


@dataclass(frozen=True)
class Presentation:
    """How a scan is shown. None of it changes what is computed."""

    theory: str | None
    reference: float | None
    axes: str | None
    xlabel: str | None
    ylabel: str | None

    def prepare(self, output: Output) -> Callable[[Scan], Scan]:
        """Check the options, and return what applies them to a scan."""
        if self.reference is not None and self.theory is None:
            raise InputError("--reference needs --theory")
        if (self.xlabel or self.ylabel) and output.plot is None:
            raise InputError("--xlabel and --ylabel need --plot")
        theory = None
        if self.theory is not None:
            theory = sheltie.read_theory(self.theory, reference=self.reference)

        def apply(scan: Scan) -> Scan:
            if self.axes is not None:
                scan = scan.with_axes(*map(str.strip, self.axes.split(",")))
            if output.plot is not None or theory:
                scan.require_axes()
            with naming(self.theory):
                return scan.with_theory(theory) if theory else scan

        return apply


_PRESENTATION = options.option_table(
    theory=("A table of the predicted cross-section.", one("FILE")),
    reference=(
        "The cross-section of all signals at μ = 1.  [default: the predicted one of each]",
        one("X", float),
    ),
    axes=("The variables to plot over.  [default: those that vary]", one("X[,Y]")),
    xlabel=("The label of the horizontal axis.", one("TEXT")),
    ylabel=("The label of the vertical axis.", one("TEXT")),
)


@click.command("scan")
@click.option("--masses", metavar="LIST", help="For $MASS in datacards: 110,115 or 120:140:5.")
@click.option(
    "--saved", is_flag=True, help="MODEL is an output folder or JSON table: only show it."
)
@options.cl_option
@options.method_options()
@run_options()
@options.model_options(without=["mass"])
@options.output_options(tables=True)
@options.bundle("presentation", Presentation, _PRESENTATION)
def command(
    masses: str | None,
    saved: bool,
    cl: float,
    methods: MethodOptions,
    running: RunOptions,
    source: ModelOptions,
    output: Output,
    presentation: Presentation,
) -> None:
    """Set limits on every signal of a grid, and find the region that they exclude.

    MODEL is a workspace with a patchset or a folder of patches as --patch, a config or ROOT file
    with several signals, or datacards with --masses. --signal keeps only some, by name or glob.
    The exit status is 1 if a point has no result.
    """
    present = presentation.prepare(output)
    if not saved and Path(source.paths[0]).is_dir():
        raise InputError(
            f"{source.paths[0]} is a folder: saved results need --saved, and patches --patch"
        )
    if saved:
        scan = present(_read(source.paths))
    else:
        signals = sheltie.list_signals(*source.paths, **source.reading, masses=_masses(masses))
        points = [sheltie.Point(s.name, s.coordinates, partial(_load, s, source)) for s in signals]
        # Whatever would keep the results from being shown is found before the long work.
        blank = [sheltie.PointResult(s.name, s.coordinates) for s in signals]
        present(sheltie.Scan.of(blank, {}, None))
        scan = present(run_points(partial(sheltie.scan, points), cl, methods, running))
        if len(scan.failed) == len(points):
            points[0].load()  # a fault that all points share is bad input

    show_points(scan, output, xlabel=presentation.xlabel, ylabel=presentation.ylabel)


def _load(signal: Point, source: ModelOptions) -> Model:
    return source.vary(signal.load())


def _read(paths: tuple[str, ...]) -> Scan:
    context = click.get_current_context()
    showing = {"paths", "saved", "as_json", "plot", "style", "table", *_PRESENTATION}
    for parameter in context.command.params:
        is_given = context.get_parameter_source(str(parameter.name)) != ParameterSource.DEFAULT
        if is_given and parameter.name not in showing:
            raise InputError(f"--saved computes nothing, so {parameter.opts[0]} does not apply")
    if len(paths) > 1:
        raise InputError("--saved takes one output folder or JSON table")
    scan = sheltie.read_results(paths[0])
    if not isinstance(scan, sheltie.Scan):
        raise InputError(f"{paths[0]}: it holds a {type(scan).__name__}, not a scan")
    return scan


def _masses(text: str | None) -> list[str] | None:
    """Masses as they are spelled in paths. A range FIRST:LAST:STEP includes its ends."""
    if text is None:
        return None
    masses = []
    for word in filter(None, re.split(r"[,\s]+", text)):
        if ":" not in word:
            masses.append(word)
            continue
        try:
            first, last, step = map(Decimal, word.split(":"))
            count = int((last - first) / step) + 1 if step > 0 and last >= first else 0
        except ArithmeticError, ValueError:
            count = 0
        if not 0 < count <= MAX_MASSES:
            raise InputError(
                f"--masses {word}: a range is FIRST:LAST:STEP, rising, with at most "
                f"{MAX_MASSES:,} masses"
            )
        masses += [f"{(first + k * step).normalize():f}" for k in range(count)]
    return masses
