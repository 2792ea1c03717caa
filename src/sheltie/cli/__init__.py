"""The command line: a thin shell over the public API.

Each command is the ``command`` of the module of its name, which is imported only when it runs.
"""

import importlib
from typing import Any

import click

import sheltie
lazy from sheltie.cli.shared.output import reporting
lazy from sheltie.cli.shared.process import forgiving_streams, starting_quickly, stopping_promptly
lazy from sheltie.model.names import suggest

COMMANDS = frozendict(
    limit="Set a CLs upper limit on the signal strength.",
    test="Compute CLs at one signal strength.",
    significance="Compute the p-value of the background alone.",
    fit="Fit the model, and show its parameters.",
    shifts="Test how far parameters move when data are left out.",
    sweep="Compare the two methods as the model is varied.",
    scan="Set limits on a grid of signals.",
    inspect="Show what a model or a ROOT file holds.",
    convert="Write a model as a pyhf workspace.",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"sheltie.cli.{cmd_name}").command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}{suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with reporting():
            return super().invoke(ctx)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(sheltie.__version__, prog_name="sheltie", message="%(prog)s %(version)s")
def group() -> None:
    """Toy Monte Carlo and asymptotic limits for binned models, side by side."""


def main() -> None:
    """Run the command line as the whole of this process. `group` runs it inside another."""
    with forgiving_streams(), stopping_promptly(), starting_quickly():
        group(prog_name="sheltie")
