"""Checking a file that the running command will write, before the long work."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from sheltie.atomic import check_writable
from sheltie.errors import InputError
lazy from sheltie.workflows.storage.folder import RUN_FILE


def check_target(path: str) -> None:
    """Raise InputError unless `path` can be written, and is not a file that the command reads."""
    given, target = click.get_current_context().params, os.path.realpath(path)
    inputs = filter(os.path.exists, _inputs(given))
    if os.path.exists(path) and any(os.path.samefile(path, other) for other in inputs):
        raise InputError(f"{path}: this is an input, so it will not be overwritten")
    # A run makes its own output folder, and checks that it can write there.
    folder = given.get("folder")
    if not (folder and os.path.dirname(target) == os.path.realpath(folder)):
        check_writable(path)


def _inputs(given: Mapping[str, Any]) -> Iterator[Path]:
    for name in filter(None, [*given["paths"], given.get("theory"), given.get("folder")]):
        yield from (Path(name), Path(name, RUN_FILE))
    for name in given["patch"]:
        yield from (Path(name), *Path(name).glob("*.json"))
