"""``sheltie convert``."""

import json
from dataclasses import replace
from pathlib import Path

import click

import sheltie
from sheltie.cli import options
from sheltie.cli.options import ModelOptions
from sheltie.cli.output import show_notes
from sheltie.cli.targets import check_target
from sheltie.errors import InputError

BLINDED = "The workspace holds Asimov data, which any program will take for observed data."


@click.command("convert")
@click.option("-o", "--output", metavar="FILE", help="The .json file.  [default: standard output]")
@options.model_options()
def command(output: str | None, source: ModelOptions) -> None:
    """Write a model as a pyhf workspace, or say what in it pyhf cannot express.

    A workspace does not record its interpolation codes. If the model has others than pyhf's
    defaults, give them with --interpolation, and tell pyhf the same.
    """
    if output is not None:
        check_target(output)
        # This also protects the ROOT and XML files that the model refers to.
        if Path(output).suffix.lower() != ".json":
            raise InputError(f"{output}: a workspace's name must end in .json")
    codes = source.reading["interpolation"]
    if Path(source.paths[0]).suffix.lower() not in (".json", ".xml"):
        source = replace(source, interpolation=())  # the other formats state their own codes
    model = source.load()
    if output is None:
        workspace = sheltie.to_workspace(model, interpolation=codes)
        click.echo(json.dumps(workspace, indent=1, allow_nan=False))
    else:
        sheltie.write_workspace(model, output, interpolation=codes)
    show_notes([*model.notes, *[BLINDED] * model.blinded])
