"""``sheltie shifts``."""

from dataclasses import replace
from typing import Any

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.answers import answer_by
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.output import Output
from sheltie.cli.shared.running import RunOptions, run_options
from sheltie.errors import InputError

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
@run_options()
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
    running: RunOptions,
    output: Output,
) -> None:
    """Test whether the parameters move by more than noise when data are left out.

    BINS is a channel, a glob such as 'CR*', or some of a channel's bins: 'SR[0:3]' is the first
    three, and 'SR[0,4:]' the first and all from the fifth.
    """
    if not (drop or keep or leave_one_out):
        raise InputError("choose a subset with --drop or --keep, or give --leave-one-out")

    verb: Any = sheltie.leave_one_out
    question: dict[str, Any] = {"ignore": ignore, "cutoff": cutoff}
    if drop or keep:
        verb = sheltie.shifts
        question |= {"drop": drop, "keep": keep, "each_channel": "full" if leave_one_out else True}
    result = answer_by(methods.chosen(n_toys), verb, source.load(), running, **question)
    output.show(replace(result, asymptotic=None) if methods.method == "toys" else result)
