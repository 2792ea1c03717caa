"""The command line: a thin shell over the public API.

Each command is the ``command`` of the module of its name, which is imported only when it runs.
"""

import gc
import importlib
import os
import sys
from typing import Any, NoReturn

import click

import sheltie

COMMANDS = {
    "limit": "Set a CLs upper limit on the signal strength.",
    "test": "Compute CLs at one signal strength.",
    "significance": "Compute the p-value of the background alone.",
    "fit": "Fit the model, and show its parameters.",
    "shifts": "Test how far parameters move when data are left out.",
    "sweep": "Compare the two methods as the model is varied.",
    "scan": "Set limits on a grid of signals.",
    "inspect": "Show what a model or a ROOT file holds.",
    "convert": "Write a model as a pyhf workspace.",
}
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"sheltie.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from sheltie.cli.output import reporting

        with reporting():
            return super().invoke(ctx)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(sheltie.__version__, prog_name="sheltie", message="%(prog)s %(version)s")
def group() -> None:
    """Toy Monte Carlo and asymptotic limits for binned models, side by side."""


def main() -> NoReturn:
    """Run the command line as the whole of this process. `group` runs it inside another."""
    from sheltie.cli.process import stopping_promptly

    # The matrices are small and the toys have threads of their own.
    for name in BLAS_THREADS:
        os.environ.setdefault(name, "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with stopping_promptly():
        try:
            group(prog_name="sheltie")
        finally:
            gc.freeze()  # or Python would search all of Numba for garbage on its way out
