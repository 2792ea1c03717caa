"""``sheltie fit``."""

from pathlib import Path

import click
import numpy as np

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.answers import answer_by
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output, show_tables
from sheltie.cli.shared.running import RunOptions, run_options
from sheltie.errors import InputError
from sheltie.results.fit.record import MOST_SCAN_POINTS, PLOTS, drawings_of


@click.command("fit")
@options.model_options()
@click.option(
    "--mu", type=float, metavar="MU", help="Hold the signal strength: 0 fits the background alone."
)
@click.option(
    "--interval",
    "intervals",
    metavar="NAME",
    multiple=True,
    help="Give these parameters profile intervals, by name or glob. Repeatable.  "
    "[default: free normalisations]",
)
@click.option(
    "--impact",
    "impacts",
    metavar="NAME",
    multiple=True,
    help="Work out only these parameters' impacts, by name or glob. Repeatable.",
)
@click.option("--no-impacts", is_flag=True, help="Work out no impacts.")
@click.option(
    "--scan",
    metavar="LOW HIGH N",
    type=(float, float, click.IntRange(2, MOST_SCAN_POINTS)),
    help="Scan the signal strength at N points.  [default: 41 within ±3σ]",
)
@click.option("--yields", "with_samples", is_flag=True, help="Also list each sample's yields.")
@options.toys_option("The number of toys for the goodness of fit.  [default: 1000]")
@options.method_options(without=["statistic", "ensemble", "precision", "max_toys"])
@run_options()
@options.output_options()
@click.option(
    "--draw",
    type=click.Choice([*PLOTS, "all"], case_sensitive=False),
    help="What --plot shows. With 'all', each kind joins the file's name.  [default: postfit]",
)
@click.option(
    "--channel",
    "channels",
    metavar="NAME",
    multiple=True,
    help="Draw only this channel. Repeatable.",
)
def command(
    source: ModelOptions,
    mu: float | None,
    intervals: tuple[str, ...],
    impacts: tuple[str, ...],
    no_impacts: bool,
    scan: tuple[float, float, int] | None,
    with_samples: bool,
    n_toys: int | None,
    methods: MethodOptions,
    running: RunOptions,
    output: Output,
    draw: str | None,
    channels: tuple[str, ...],
) -> None:
    """Fit MODEL: parameters, errors, pulls, impacts, yields and the goodness of fit."""
    if impacts and no_impacts:
        raise InputError("give --impact or --no-impacts, not both")
    if (draw or channels) and output.plot is None:
        raise InputError("--draw and --channel say what to plot, so they need --plot")
    method = methods.chosen(n_toys)
    model = source.load()
    for name in channels:
        model.channel(name)
    fit = answer_by(
        method,
        sheltie.fit,
        model,
        running,
        mu=mu,
        intervals=intervals or None,
        impacts=() if no_impacts else impacts or None,
        scan=scan and np.linspace(*scan),
    )
    try:
        output.print(fit)
        if with_samples and not output.as_json:
            click.echo()
            show_tables([fit.yield_table()])
    finally:  # a closed pipe or terminal must not cost the plots
        if output.plot is not None:
            path = Path(output.plot)
            for kind in drawings_of(fit, ()) if draw == "all" else [draw or "postfit"]:
                target = path.with_stem(f"{path.stem}-{kind}") if draw == "all" else path
                fit.plot(target, style=output.style, kind=kind, channels=channels)
