"""``sheltie limit``."""

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.answers import answer
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.running import RunOptions, run_options


@click.command("limit")
@options.cl_option
@options.method_options()
@run_options()
@options.model_options()
@options.output_options()
def command(
    cl: float, methods: MethodOptions, running: RunOptions, source: ModelOptions, output: Output
) -> None:
    """Set a CLs upper limit on the signal strength, and say whether asymptotics and toys agree.

    MODEL is a pyhf workspace, a YAML config, a ROOT file, HistFactory XML, or Combine datacards.
    """
    output.show(answer(sheltie.limit, source, methods, running, cl=cl))
