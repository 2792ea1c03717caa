"""``sheltie test``."""

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.answers import answer
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.running import RunOptions, run_options


@click.command("test")
@click.option("--mu", default=1.0, show_default=True, help="The signal strength to test.")
@options.toys_option()
@options.method_options()
@run_options()
@options.model_options()
@options.output_options()
def command(
    mu: float,
    n_toys: int | None,
    methods: MethodOptions,
    running: RunOptions,
    source: ModelOptions,
    output: Output,
) -> None:
    """Compute CLs at one signal strength, observed and expected."""
    output.show(answer(sheltie.test, source, methods, running, n_toys, mu=mu))
