"""--output and --scheduler: where a long run is saved, and where it is computed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click
lazy from distributed import Client

from sheltie.cli.shared.options import Decorator, bundle
from sheltie.errors import InputError

CONNECTION_TIMEOUT = 10  # seconds


@dataclass(frozen=True)
class RunOptions:
    """The output `folder` and the address of a Dask `scheduler`."""

    folder: str | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for option, value in (("--output", self.folder), ("--scheduler", self.scheduler)):
            if value is not None and not value.strip():
                raise InputError(f"{option} is empty")

    @contextmanager
    def keywords(self) -> Iterator[dict[str, Any]]:
        """``output`` and ``client`` for `sheltie.scan`, `sheltie.sweep` and `sheltie.run`."""
        if self.scheduler is None:
            yield {"output": self.folder}
            return
        try:
            connect = Client
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'sheltie[dask]'") from None
        # It would repeat, with tracebacks, what the errors below and those of the run say.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            client = connect(self.scheduler, timeout=CONNECTION_TIMEOUT, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"--scheduler {self.scheduler}: cannot connect: {error}") from None
        with client:
            yield {"output": self.folder, "client": client}


def run_options() -> Decorator:
    """--output and --scheduler, passed as ``running``."""
    options = {
        "folder": click.option(
            "--output",
            "folder",
            metavar="FOLDER",
            help="Save there as it goes, and continue from it.",
        ),
        "scheduler": click.option(
            "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
        ),
    }
    return bundle("running", RunOptions, options)
