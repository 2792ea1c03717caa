"""``sheltie convert``."""

from dataclasses import replace
from pathlib import Path

import click

from sheltie.cli.shared import options
from sheltie.cli.shared.options import ModelOptions
from sheltie.cli.shared.output import show_notes
from sheltie.cli.shared.targets import check_target
from sheltie.errors import InputError
lazy from sheltie.atomic import write_text
lazy from sheltie.formats.idle_options import idle_code_notes
lazy from sheltie.formats.workspace.export import build_workspace, workspace_text
lazy from sheltie.formats.workspace.export_floors import floor_advice

BLINDED = "The workspace holds Asimov data, which any program will take for observed data."


@click.command("convert")
@click.option("-o", "--output", metavar="FILE", help="The .json file.  [default: standard output]")
@options.model_options()
def command(output: str | None, source: ModelOptions) -> None:
    """Write a model as a pyhf workspace, or say what in it pyhf cannot express.

    A workspace does not record its interpolation codes. If the model has others than pyhf's
    defaults, give them with --interpolation, and tell pyhf the same. Nor does it record floors:
    a note says what to set in pyhf, unless you give --floor total.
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
    text = workspace_text(build_workspace(model, codes))
    if output is None:
        click.echo(text, nl=False)
    else:
        write_text(output, text)
    notes = [*model.notes, *idle_code_notes(model, codes), *floor_advice(model)]
    show_notes(dict.fromkeys([*notes, *[BLINDED] * model.blinded]))
