"""``sheltie significance``."""

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.answers import answer
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.running import RunOptions, run_options


@click.command("significance")
@click.option(
    "--mu", default=1.0, show_default=True, help="The signal strength behind the expected values."
)
@options.toys_option()
@options.method_options()
@run_options()
@options.model_options()
@options.output_options(without=["plot"])
def command(
    mu: float,
    n_toys: int | None,
    methods: MethodOptions,
    running: RunOptions,
    source: ModelOptions,
    output: Output,
) -> None:
    """Compute the p-value of the background alone, and its significance Z."""
    output.show(answer(sheltie.significance, source, methods, running, n_toys, mu=mu))
