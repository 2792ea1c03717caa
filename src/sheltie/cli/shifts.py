"""``sheltie shifts``."""

from dataclasses import replace
from typing import Any

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.progress import progress
from sheltie.errors import InputError
from sheltie.inference.methods import choose_seed

BINS: frozendict[str, Any] = frozendict(metavar="BINS", multiple=True)


@click.command("shifts")
@click.option("--drop", help="Leave these bins out of the subset. Repeatable.", **BINS)
@click.option("--keep", help="Keep only these bins in the subset. Repeatable.", **BINS)
@click.option("--ignore", help="Leave these bins out of both fits. Repeatable.", **BINS)
@click.option("--leave-one-out", is_flag=True, help="Drop each channel in turn, with toys too.")
@click.option(
    "--cutoff",
    default=0.05,
    show_default=True,
    help="Leave out directions of shift narrower than this fraction of the widest.",
)
@options.toys_option("The number of toys.  [default: 2000]")
@options.model_options()
@options.method_options(without=["statistic", "ensemble"])
@options.output_options()
def command(
    drop: tuple[str, ...],
    keep: tuple[str, ...],
    ignore: tuple[str, ...],
    leave_one_out: bool,
    cutoff: float,
    n_toys: int | None,
    source: ModelOptions,
    methods: MethodOptions,
    output: Output,
) -> None:
    """Test whether the parameters move by more than noise when data are left out.

    BINS is a channel, a glob such as 'CR*', or some of a channel's bins: 'SR[0:3]' is the first
    three, and 'SR[0,4:]' the first and all from the fifth.
    """
    if not (drop or keep or leave_one_out):
        raise InputError("choose a subset with --drop or --keep, or give --leave-one-out")

    model = source.load()
    # One seed must repeat both sets of toys.
    methods = replace(methods, seed=choose_seed(methods.seed))
    method = methods.chosen(n_toys)
    result: Any = None
    with progress() as update:
        shared: dict[str, Any] = {"ignore": ignore, "cutoff": cutoff, "progress": update}
        if drop or keep:
            result = sheltie.shifts(
                model, method, drop=drop, keep=keep, each_channel=not leave_one_out, **shared
            )
        if leave_one_out:
            channels = sheltie.leave_one_out(model, method, **shared)
            result = replace(result, leave_one_out=channels) if result else channels
    output.show(replace(result, asymptotic=None) if methods.method == "toys" else result)
